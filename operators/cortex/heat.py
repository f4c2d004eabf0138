"""What a readout says: for each point of a fine grid, a heat for each class, and a box.

Heat is a logit. A box is the offset from the point to its centre, in `BOX_UNIT`s of input pixels,
then the logarithms of its width and height in the same unit.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.model import Hierarchy
from foveate.operators.detections import Floats, sigmoid

BOX_VALUES = 4
BOX_UNIT = 24.0
LARGEST_OFFSET = 8.0
EXTENT_RANGE = (2.0, 112.0)
"""Limits on a box, in input pixels, which bound how far beyond a tile an object can matter."""

_NEIGHBOURS = np.array([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)])


@dataclass(frozen=True)
class HeatMap:
    """The readout of `hierarchy` for a batch of inputs."""

    readout: NDArray[np.float32]
    hierarchy: Hierarchy

    @property
    def spacing(self) -> float:
        """Input pixels between points."""
        return self.hierarchy.cell / self.hierarchy.subcells

    @property
    def _points(self) -> NDArray[np.float32]:
        """(count, row, column, sub-row, sub-column, values)"""
        subcells = self.hierarchy.subcells
        values = self.readout.shape[3] // subcells**2
        return self.readout.reshape(*self.readout.shape[:3], subcells, subcells, values)

    def hottest_class(self) -> NDArray[np.float32]:
        """(count, rows, columns) of points."""
        count, rows, columns, subcells, _, values = self._points.shape
        heat = np.empty((count, rows, subcells, columns, subcells), np.float32)
        for row, column in np.ndindex(subcells, subcells):
            target, source = heat[:, :, row, :, column], self._points[:, :, :, row, column]
            target[:] = source[..., 0]
            for index in range(1, values - BOX_VALUES):
                np.maximum(target, source[..., index], out=target)
        return heat.reshape(count, rows * subcells, columns * subcells)

    def read(
        self, inputs: NDArray[np.int64], points: NDArray[np.int64]
    ) -> tuple[Floats, Floats, Floats]:
        """Each class's heat, the box's offset from the point, and its extent, in input pixels.

        `points` are (row, column), each in one of the `inputs`. A point's neighbours vote on its
        box, with their heat.
        """
        subcells = self.hierarchy.subcells
        last = np.multiply(self.readout.shape[1:3], subcells) - 1
        voters = (points[:, None] + _NEIGHBOURS).clip(0, last)
        cell, part = np.divmod(voters, subcells)
        values = self._points[
            inputs[:, None], cell[..., 0], cell[..., 1], part[..., 0], part[..., 1]
        ].astype(np.float64)
        heat, offsets, log_extents = np.split(values, [-BOX_VALUES, -2], axis=-1)
        votes = sigmoid(heat.max(axis=-1, keepdims=True)) ** 2 + np.finfo(float).tiny
        votes /= votes.sum(axis=1, keepdims=True)
        offsets = offsets * BOX_UNIT + (voters - points[:, None])[..., ::-1] * self.spacing
        offset = (offsets * votes).sum(axis=1).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        log_extent = (log_extents * votes).sum(axis=1) + np.log(BOX_UNIT)
        extent = np.exp(log_extent.clip(*np.log(EXTENT_RANGE)))
        return heat[:, len(_NEIGHBOURS) // 2], offset, extent
