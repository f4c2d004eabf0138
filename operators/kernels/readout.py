"""Reading heat and boxes from a readout, (count, row, column, sub-row, sub-column, values).

A point is a sub-cell. Its values are a heat for each class, then `BOX_VALUES` for a box.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.kernels.jit import lean_kernel, read_only

BOX_VALUES = 4


def hottest_class(readout: NDArray[np.float32]) -> NDArray[np.float32]:
    """(count, rows, columns) of points."""
    count, rows, columns, subcells = readout.shape[:4]
    heat = np.empty((count, rows * subcells, columns * subcells), np.float32)
    _hottest_class(read_only(readout), heat)
    return heat


@lean_kernel
def _hottest_class(readout: Any, out: Any) -> None:
    count, rows, columns, subcells, _, values = readout.shape
    for image, row, down, along in np.ndindex(count, rows, subcells, subcells):
        source, line = (
            readout[image, row, :, down, along],
            out[image, row * subcells + down, along:],
        )
        for column in range(columns):
            line[np.uint64(column * subcells)] = source[column, 0]
        for kind in range(1, values - BOX_VALUES):
            for column in range(columns):
                at = np.uint64(column * subcells)
                line[at] = max(line[at], source[column, kind])


def vote(readout: NDArray[np.float32], points: NDArray[np.int64], spacing: float) -> Floats:
    """The values at each (input, row, column), with the box that its 3x3 points agree on.

    Each votes with the square of its probability. Points are `spacing` apart, in a box's units.
    """
    out = np.zeros((len(points), readout.shape[-1]))
    _vote(read_only(readout), points, spacing, out)
    return out


@lean_kernel
def _vote(readout: Any, points: Any, spacing: float, out: Any) -> None:
    _, rows, columns, subcells, _, values = readout.shape
    classes = values - BOX_VALUES
    for index in range(len(points)):
        image, row, column = points[index, 0], points[index, 1], points[index, 2]
        heat, box, total = out[index, :classes], out[index, classes:], 0.0
        for down, along in np.ndindex(3, 3):
            y = min(max(row + down - 1, 0), rows * subcells - 1)
            x = min(max(column + along - 1, 0), columns * subcells - 1)
            point = readout[image, y // subcells, x // subcells, y % subcells, x % subcells]
            hottest = -np.inf
            for kind in range(classes):
                hottest = max(hottest, point[kind])
                if down == along == 1:
                    heat[kind] = point[kind]
            weight = (1 + np.exp(min(-hottest, 100))) ** -2
            total += weight
            moves = (x - column) * spacing, (y - row) * spacing, 0.0, 0.0
            for value in range(BOX_VALUES):
                box[value] += weight * (point[classes + value] + moves[value])
        for value in range(BOX_VALUES):
            box[value] /= total
