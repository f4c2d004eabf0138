"""Noticing a camera that sends frames with nothing in them."""

import numpy as np

from foveate.operators.frame import Fault
from foveate.operators.picture import Bytes, Picture

SAMPLES_ACROSS = 64
DARKEST = 26
"""Luma, a little above the black of limited range."""
CAPTION = 0.02
"""The share of the picture that may be bright, or change, since cameras write the time on it."""
BLACK_SECONDS, FROZEN_SECONDS = 3.0, 30.0
"""An encoder may repeat a still scene exactly, but each key frame brings new noise."""


class FaultFinder:
    def __init__(self) -> None:
        self._reference: Bytes = np.empty(0, np.uint8)
        self._changed = 0.0
        self._dark_since: float | None = None

    def examine(self, picture: Picture, time: float) -> Fault | None:
        step = max(picture.size[0] // SAMPLES_ACROSS, 1)
        luma = picture.planes[0][::step, ::step].copy()
        if luma.shape != self._reference.shape or (luma != self._reference).mean() > CAPTION:
            self._reference, self._changed = luma, time
        if (luma > DARKEST).mean() > CAPTION:
            self._dark_since = None
        elif self._dark_since is None:
            self._dark_since = time
        elif time - self._dark_since >= BLACK_SECONDS:
            return "black"
        return "frozen" if time - self._changed >= FROZEN_SECONDS else None
