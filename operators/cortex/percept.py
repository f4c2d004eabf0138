"""A frame on its way through the stages."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.model import run_layers
from foveate.operators.cortex.pyramid import Pyramid
from foveate.operators.detections import Detections
from foveate.operators.frame import Attention, Frame
from foveate.operators.kernels.cells import Layer
from foveate.stream.protocols import Allocator


@dataclass(frozen=True)
class Band:
    """A window on the scene at one scale."""

    step: float
    """Scene pixels to one of the band's."""
    corner: tuple[int, int]
    """The window's top left, in the band's pixels from the scene's."""
    maps: tuple[NDArray[Any], ...]
    """What each stage so far has made of it, as (1, height, width, channels): retina, C1, ..."""


@dataclass(frozen=True)
class Percept:
    frame: Frame
    pyramid: Pyramid
    bands: tuple[Band, ...]

    def through(self, layers: tuple[Layer, ...], allocate: Allocator = np.empty) -> Self:
        """With each band's latest map run through `layers`."""
        bands = (
            replace(band, maps=(*band.maps, run_layers(layers, band.maps[-1], allocate)))
            for band in self.bands
        )
        return replace(self, bands=tuple(bands))


@dataclass(frozen=True)
class Attended:
    """A frame with the places that deserve a closer look, best first, scored by their evidence."""

    percept: Percept
    candidates: Detections
    attention: Attention | None
