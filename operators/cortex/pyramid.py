"""A frame at every resolution, from which scale bands and attention crops are cut."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.kernels.resample import halve, sample
from foveate.operators.kernels.retina import recolour
from foveate.operators.picture import COLOUR_PLANES, GREY, Bytes, Picture
from foveate.stream.protocols import Allocator


def level_for(steps: Floats) -> NDArray[np.int64]:
    """The number of halvings that leaves the finer of each (x, y) step between 1 and 2."""
    levels: NDArray[np.int64] = np.log2(np.maximum(steps.min(axis=-1), 1)).astype(np.int64)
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
        wanted, views = level_for(np.abs(steps)), np.concatenate([corners, steps], axis=1)
        for level in set(wanted.tolist()):
            (rows,) = np.nonzero(wanted == level)
            for levels, target in zip(self.planes, out, strict=False):
                nearest = min(max(level, min(levels)), max(levels))
                sample(levels[nearest], views, rows, target, 2**nearest, self.origin, skip)
        if self.to_standard is not None and len(self.planes) >= COLOUR_PLANES:
            recolour(out, self.to_standard)
        return out[:planes]
