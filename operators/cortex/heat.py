"""What a readout says: for each point of a fine grid, a heat for each class, and a box.

Heat is a logit. A box is the offset from the point to its centre, in `BOX_UNIT`s of input pixels,
then the logarithms of its width and height in the same unit.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.model import Hierarchy
from foveate.operators.detections import Floats
from foveate.operators.kernels.readout import BOX_VALUES, hottest_class, vote

BOX_UNIT = 24.0
LARGEST_OFFSET = 8.0
EXTENT_RANGE = (2.0, 112.0)
"""Limits on a box, in input pixels, which bound how far beyond a tile an object can matter."""

_LOG_EXTENTS = np.log(np.divide(EXTENT_RANGE, BOX_UNIT))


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
        return hottest_class(self._points)

    def read(
        self, inputs: NDArray[np.int64], points: NDArray[np.int64]
    ) -> tuple[Floats, Floats, Floats]:
        """Each class's heat, the box's offset from the point, and its extent, in input pixels.

        `points` are (row, column), each in one of the `inputs`. A point's neighbours vote on its
        box, with their heat.
        """
        values = vote(self._points, np.column_stack([inputs, points]), self.spacing / BOX_UNIT)
        offsets = (values[:, -BOX_VALUES:-2] * BOX_UNIT).clip(-LARGEST_OFFSET, LARGEST_OFFSET)
        extents = np.exp(values[:, -2:].clip(*_LOG_EXTENTS)) * BOX_UNIT
        return values[:, :-BOX_VALUES], offsets, extents
