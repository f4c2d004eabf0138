"""The retina: planes in, four 7-bit channels out for every three planes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate.operators.kernels.cells import BRIGHTEST, CHANNEL_GROUP
from foveate.operators.kernels.jit import inlined, kernel
from foveate.operators.picture import COLOUR_PLANES, GREY, Bytes
from foveate.stream.protocols import Allocator

ZERO = 64
"""The output that stands for no signal."""
UNIT = 24
"""Output steps to one standard deviation of local contrast."""
RADIUS = 7
AREA = (2 * RADIUS + 1) ** 2
NOISE_FLOOR = 10
"""Grey levels of contrast below which a neighbourhood counts as flat, and is not amplified."""


def channels_for(planes: int) -> int:
    return -(-planes // COLOUR_PLANES) * CHANNEL_GROUP


def equalise(planes: Bytes, allocate: Allocator = np.empty) -> Bytes:
    """(planes, count, height, width) to (count, height, width, channels).

    Each three planes give four channels: the first plane less its 15x15 mean and divided by its
    deviation there, that plane's plain brightness, and the other two (colour opponents, for luma).
    """
    _, count, height, width = planes.shape
    out = allocate((count, height, width, channels_for(len(planes))), np.uint8)
    if missing := -len(planes) % COLOUR_PLANES:
        planes = np.pad(planes, [(0, missing), (0, 0), (0, 0), (0, 0)], constant_values=GREY)
    _equalise(np.ascontiguousarray(planes), out.view(np.uint32))
    return out


@kernel
def _equalise(planes: Any, out: Any) -> None:
    _, count, height, width = planes.shape
    columns = np.empty((2, width + 2 * RADIUS), np.int32)
    threes, windows = np.empty_like(columns), np.empty_like(columns)
    line = np.empty(width, np.uint32)
    for group in range(out.shape[3]):
        for image in range(count):
            luma = planes[3 * group, image]
            columns[:] = 0
            for y in range(-RADIUS - 1, RADIUS):
                _slide(luma[min(max(y, 0), height - 1)], luma[0], 0, columns)
            for y in range(height):
                _slide(luma[min(y + RADIUS, height - 1)], luma[max(y - RADIUS - 1, 0)], 1, columns)
                for power in range(2):
                    _sum_fifteen(columns[power], threes[power], windows[power])
                cb, cr = planes[3 * group + 1, image, y], planes[3 * group + 2, image, y]
                if out.shape[3] == 1:
                    _respond(luma[y], cb, cr, windows, out[image, y].reshape(-1))
                else:
                    _respond(luma[y], cb, cr, windows, line)
                    for x in range(width):
                        out[image, y, x, group] = line[x]


@inlined
def _slide(entering: Any, leaving: Any, leaves: int, columns: Any) -> None:
    """Move each column's sum and sum of squares down by a row."""
    for x in range(len(entering)):
        new, old = np.int32(entering[x]) - GREY, (np.int32(leaving[x]) - GREY) * leaves
        columns[0, RADIUS + x] += new - old
        columns[1, RADIUS + x] += new * new - old * old


@inlined
def _sum_fifteen(columns: Any, threes: Any, out: Any) -> None:
    """Three and then five terms, because a running sum would not vectorise."""
    width = len(columns) - 2 * RADIUS
    for x in range(RADIUS):
        columns[x], columns[RADIUS + width + x] = columns[RADIUS], columns[RADIUS + width - 1]
    for x in range(len(columns) - 2):
        threes[x] = columns[x] + columns[x + 1] + columns[x + 2]
    for x in range(width):
        out[x] = threes[x] + threes[x + 3] + threes[x + 6] + threes[x + 9] + threes[x + 12]


@inlined
def _respond(luma: Any, cb: Any, cr: Any, windows: Any, out: Any) -> None:
    for x in range(len(luma)):
        total = windows[0, x]
        difference = np.float32(np.int32((np.int32(luma[x]) - GREY) * AREA - total))
        spread = np.int32(windows[1, x] * AREA - total * total + (NOISE_FLOOR * AREA) ** 2)
        contrast = difference * np.float32(UNIT) / np.sqrt(np.float32(spread))
        out[x] = (
            _limit(np.int32(contrast + np.float32(ZERO + 0.5)))
            | ((luma[x] >> 2) + ZERO // 2) << 8
            | _limit(np.int32(cb[x]) - GREY + ZERO) << 16
            | _limit(np.int32(cr[x]) - GREY + ZERO) << 24
        )


@inlined
def _limit(value: Any) -> Any:
    return np.uint32(min(max(np.int32(value), np.int32(0)), np.int32(BRIGHTEST)))


def recolour(planes: Bytes, matrices: NDArray[np.float32]) -> None:
    """Apply a (3, 4) affine map to the first three planes of each image, in place.

    `planes` is (planes, count, height, width), and `matrices` is one map or one for each image.
    """
    flat = planes.reshape(*planes.shape[:2], planes.shape[2] * planes.shape[3])
    _recolour(flat, matrices.reshape(-1, COLOUR_PLANES, 4).astype(np.float32, "C"))


@kernel
def _recolour(planes: Any, matrices: Any) -> None:
    for image in range(planes.shape[1]):
        m = matrices[image % len(matrices)]
        rows = (
            (m[0, 0], m[0, 1], m[0, 2], m[0, 3]),
            (m[1, 0], m[1, 1], m[1, 2], m[1, 3]),
            (m[2, 0], m[2, 1], m[2, 2], m[2, 3]),
        )
        luma, cb, cr = planes[0, image], planes[1, image], planes[2, image]
        for x in range(len(luma)):
            pixel = np.float32(luma[x]), np.float32(cb[x]), np.float32(cr[x])
            luma[x], cb[x], cr[x] = _mix(rows[0], pixel), _mix(rows[1], pixel), _mix(rows[2], pixel)


@inlined
def _mix(row: Any, pixel: Any) -> Any:
    value = row[0] * pixel[0] + row[1] * pixel[1] + row[2] * pixel[2] + row[3] + np.float32(0.5)
    return min(max(np.int32(value), np.int32(0)), np.int32(255))
