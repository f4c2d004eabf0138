"""A frame on its way through the stages."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.pyramid import Pyramid
from foveate.operators.detections import Detections
from foveate.operators.frame import Attention, Frame
from foveate.stream.protocols import Allocator


@dataclass(frozen=True)
class Band:
    """A window on the scene at one scale."""

    step: float
    """Scene pixels to one of the band's."""
    corner: tuple[int, int]
    """The window's top left, in the band's pixels from the scene's."""
    maps: tuple[Any, ...]
    """What each stage so far has made of it: retina, C1, local C2, readout."""
    active: NDArray[np.bool_] | None = None
    """The readout's cells in which objects are sought, if not all."""


@dataclass(frozen=True)
class Percept:
    frame: Frame
    pyramid: Pyramid
    bands: tuple[Band, ...]

    def through(
        self, area: Callable[[Any, Allocator, Any], Any], allocate: Allocator, sparse: bool
    ) -> Self:
        """With each band's latest map run through an area of the cortex.

        If `sparse`, the area may leave out whatever no active cell depends on.
        """
        bands = (
            replace(
                band,
                maps=(*band.maps, area(band.maps[-1], allocate, band.active if sparse else None)),
            )
            for band in self.bands
        )
        return replace(self, bands=tuple(bands))


@dataclass(frozen=True)
class Attended:
    """A frame with the places that deserve a closer look, best first, scored by their evidence."""

    percept: Percept
    candidates: Detections
    attention: Attention | None
