"""A frame on its way through the stages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foveate.operators.cortex.pyramid import Pyramid
from foveate.operators.detections import Detections
from foveate.operators.frame import Attention, Frame
from foveate.operators.picture import Bytes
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
    distances: Bytes | None = None
    """If objects are sought in only some of the readout's cells: how many cells away those are."""


@dataclass(frozen=True)
class Percept:
    frame: Frame
    pyramid: Pyramid
    bands: tuple[Band, ...]

    def through(
        self, area: Callable[[Any, Allocator, Any], Any], allocate: Allocator, sparse: bool
    ) -> "Percept":
        """With each band's latest map run through an area of the cortex.

        If `sparse`, the area may leave out whatever the sought cells do not depend on.
        """
        bands = []
        for band in self.bands:
            made = area(band.maps[-1], allocate, band.distances if sparse else None)
            bands.append(Band(band.step, band.corner, (*band.maps, made), band.distances))
        return Percept(self.frame, self.pyramid, tuple(bands))


@dataclass(frozen=True)
class Attended:
    """A frame with the places that deserve a closer look, best first, scored by their evidence."""

    percept: Percept
    candidates: Detections
    attention: Attention | None
