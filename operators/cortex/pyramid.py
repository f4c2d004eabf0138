"""A frame at every resolution, from which scale bands and attention crops are cut."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.kernels.resample import ONE, halve, sample
from foveate.operators.kernels.retina import recolour
from foveate.operators.picture import COLOUR_PLANES, GREY, Bytes, Picture
from foveate.stream.protocols import Allocator


def level_for(steps: Floats) -> NDArray[np.int64]:
    """The number of halvings that leaves the finer of each (x, y) step between 1 and 2."""
    levels: NDArray[np.int64] = np.log2(steps.min(axis=-1)).clip(min=0).astype(np.int64)
    return levels


@dataclass(frozen=True)
class Pyramid:
    """Each plane of a picture, halved again and again. Coordinates are those of the whole scene."""

    planes: tuple[dict[int, Bytes], ...]
    """For each plane, its pixels by the number of halvings."""
    origin: tuple[int, int]
    """A multiple of two to the power of the deepest level, so that all tiles halve alike."""
    to_standard: NDArray[np.float32] | None

    @classmethod
    def build(
        cls,
        picture: Picture,
        depth: int,
        origin: tuple[int, int] = (0, 0),
        allocate: Allocator = np.empty,
    ) -> Self:
        planes = []
        for index, plane in enumerate(picture.planes):
            first = int(picture.halved_chroma and 0 < index < COLOUR_PLANES)
            levels = {first: plane}
            for level in range(first, depth):
                levels[level + 1] = halve(levels[level], allocate)
            planes.append(levels)
        return cls(tuple(planes), origin, picture.to_standard)

    def cut(
        self,
        corners: Floats,
        steps: Floats,
        shape: tuple[int, int],
        planes: int,
        allocate: Allocator = np.empty,
        skip: tuple[int, int] = (0, 0),
    ) -> Bytes:
        """Resample (planes, count, height, width) standard pixels, grey where there are none.

        Each view has its top left at a corner (x, y) of the scene and `steps` scene pixels to one
        of its own; a negative step mirrors it. It leaves out its first `skip` columns and rows.
        """
        out = allocate((max(planes, len(self.planes)), len(corners), *shape), np.uint8)
        out[len(self.planes) :] = GREY
        wanted = level_for(np.abs(steps))
        for level in np.unique(wanted).tolist():
            rows = np.flatnonzero(wanted == level)
            grids = {}
            for levels, target in zip(self.planes, out, strict=False):
                nearest = min(max(level, min(levels)), max(levels))
                if nearest not in grids:
                    grids[nearest] = self._grids(corners[rows], steps[rows], skip, 2**nearest)
                sample(levels[nearest], grids[nearest], rows, target)
        if self.to_standard is not None and len(self.planes) >= COLOUR_PLANES:
            recolour(out, self.to_standard)
        return out[:planes]

    def _grids(
        self, corners: Floats, steps: Floats, skip: tuple[int, int], shrink: int
    ) -> NDArray[np.int64]:
        # Round in the scene's coordinates, then move to the tile's exactly.
        first = np.rint((corners + steps / 2) / shrink * ONE).astype(np.int64) - ONE // 2
        stride = np.rint(steps / shrink * ONE).astype(np.int64)
        return np.hstack([first + stride * skip - np.multiply(self.origin, ONE) // shrink, stride])
