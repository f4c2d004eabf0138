"""From heat to boxes: local maxima, and the suppression of overlapping ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.kernels.jit import kernel, lean_kernel, read_only

SAME_CLASS_OVERLAP = 0.5
OTHER_CLASS_OVERLAP = 0.7
NESTED_OVERLAP = 0.3
WITHIN = 0.92
"""The share of a box that must lie in another for the two to be nested."""


def find_peaks(
    heat: NDArray[np.float32], floor: float, distances: NDArray[np.uint8] | None = None
) -> NDArray[np.int64]:
    """(row, column) of each value above `floor` that none of its eight neighbours exceeds.

    Given a coarser map of `distances`, only those where it is zero.
    """
    warm = np.flatnonzero(heat > floor)
    points = np.empty((len(warm), 2), np.int64)
    distances = np.zeros((1, 1), np.uint8) if distances is None else distances
    return points[: _peaks(read_only(heat), warm, read_only(distances), points)]


@lean_kernel
def _peaks(heat: Any, warm: Any, distances: Any, out: Any) -> int:
    (height, width), count = heat.shape, 0
    for index in warm:
        row, column = divmod(index, width)
        peak = not distances[row * len(distances) // height, column * distances.shape[1] // width]
        for y in range(max(row - 1, 0), min(row + 2, height)):
            for x in range(max(column - 1, 0), min(column + 2, width)):
                peak = peak and heat[y, x] <= heat[row, column]
        out[count, 0], out[count, 1] = row, column
        count += peak
    return count


def unbeaten(boxes: Floats, classes: NDArray[np.int64], nested: bool) -> NDArray[np.bool_]:
    """Which boxes, sorted best first, overlap no better one.

    With `nested`, it is enough that one lies within another of its class and fills a good part of
    it. Unlike in greedy suppression, a beaten box still beats others. So a box's fate depends on
    its neighbours alone, never on a chain that crosses the scene and its tiles.
    """
    order = np.argsort(boxes[:, 0], kind="stable")
    result: NDArray[np.bool_] = _unbeaten(boxes.copy(), classes.copy(), order, nested)
    return result


@kernel
def _unbeaten(boxes: Any, classes: Any, from_left: Any, nested: bool) -> Any:
    keep = np.ones(len(boxes), np.bool_)
    for position in range(len(boxes)):
        a = from_left[position]
        for b in from_left[position + 1 :]:
            if boxes[b, 0] >= boxes[a, 2]:
                break
            height = min(boxes[a, 3], boxes[b, 3]) - max(boxes[a, 1], boxes[b, 1])
            if height > 0:
                shared = height * (min(boxes[a, 2], boxes[b, 2]) - boxes[b, 0])
                first = (boxes[a, 2] - boxes[a, 0]) * (boxes[a, 3] - boxes[a, 1])
                second = (boxes[b, 2] - boxes[b, 0]) * (boxes[b, 3] - boxes[b, 1])
                limit = SAME_CLASS_OVERLAP
                if classes[a] != classes[b]:
                    limit = OTHER_CLASS_OVERLAP
                elif nested and shared > WITHIN * min(first, second):
                    limit = NESTED_OVERLAP
                if shared > limit * (first + second - shared):
                    keep[max(a, b)] = False
    return keep
