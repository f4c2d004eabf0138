"""Resampling in integer arithmetic, so that a tile gives the same pixels as its whole scene."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from foveate.operators.kernels.jit import inlined, kernel
from foveate.operators.picture import GREY, Bytes
from foveate.stream.protocols import Allocator

FRACTION_BITS = 24
ONE = 1 << FRACTION_BITS
"""Positions are fixed-point numbers of pixels."""


def _read_only(plane: Bytes) -> Bytes:
    """Planes may come from shared memory; one compiled version should serve them and all others."""
    view = np.ascontiguousarray(plane).view()
    view.flags.writeable = False
    return view


def halve(plane: Bytes, allocate: Allocator = np.empty) -> Bytes:
    """The mean of each 2x2 block. An odd last row or column is repeated."""
    out = allocate(((plane.shape[0] + 1) // 2, (plane.shape[1] + 1) // 2), np.uint8)
    _halve(_read_only(plane), out)
    return out


@kernel
def _halve(plane: Any, out: Any) -> None:
    height, width = plane.shape
    for y in range(len(out)):
        upper, lower, line = plane[2 * y], plane[min(2 * y + 1, height - 1)], out[y]
        for x in range(width // 2):
            left, right = np.uint64(2 * x), np.uint64(2 * x + 1)
            line[x] = (upper[left] + upper[right] + lower[left] + lower[right] + 2) >> 2
        if width % 2:
            line[-1] = (upper[-1] + lower[-1] + 1) >> 1


def sample(plane: Bytes, grids: NDArray[np.int64], rows: NDArray[np.int64], out: Bytes) -> None:
    """Fill `out[rows]` bilinearly from `plane`, with `GREY` outside it.

    `out` is (count, height, width). Each of `grids` is (x, y, x step, y step) in fixed point, from
    the centre of the plane's first pixel to that of the output's. A negative step mirrors.
    """
    _sample(_read_only(plane), grids, rows, out)


@kernel
def _sample(plane: Any, grids: Any, rows: Any, out: Any) -> None:
    height, width = plane.shape
    lefts, shares = np.empty(out.shape[2], np.uint32), np.empty(out.shape[2], np.uint32)
    # Two rows blended, then a spare value for the last pixel's neighbour, then grey.
    blended = np.full(width + 3, GREY << 8, np.uint16)
    neighbours = as_strided(blended[: (width + 3) // 2 * 2].view(np.uint32), (width + 2,), (2,))
    pairs = np.empty(out.shape[2], np.uint32)
    for index in range(len(rows)):
        x0, y0, x_step, y_step = grids[index]
        first, last = width, 0
        for x in range(len(lefts)):
            inside, left, shares[x] = _locate(x0 + x * x_step, width)
            lefts[x] = left if inside else width + 1
            if inside:
                first, last = min(first, left), max(last, min(left + 2, width))
        for y in range(out.shape[1]):
            line = out[rows[index], y]
            inside, top, share = _locate(y0 + y * y_step, height)
            if inside:
                upper, lower = plane[top, first:last], plane[min(top + 1, height - 1), first:last]
                _blend_rows(upper, lower, share, blended[first:last])
                _blend_columns(neighbours, lefts, shares, pairs, line)
            else:
                line[:] = GREY


@inlined
def _locate(position: int, length: int) -> tuple[bool, int, int]:
    """Whether a position is on the plane, the pixel before it, and the next one's share in 256."""
    inside = -ONE // 2 <= position <= length * ONE - ONE // 2
    clamped = min(max(position, 0), (length - 1) * ONE)
    return inside, clamped >> FRACTION_BITS, clamped >> (FRACTION_BITS - 8) & 0xFF


@inlined
def _blend_rows(upper: Any, lower: Any, share: int, out: Any) -> None:
    for x in range(len(out)):
        out[x] = upper[x] * np.uint16(256 - share) + lower[x] * np.uint16(share)


@inlined
def _blend_columns(row: Any, lefts: Any, shares: Any, pairs: Any, out: Any) -> None:
    # Only fetching is scalar; apart from it, the arithmetic vectorises.
    for x in range(len(out)):
        pairs[x] = row[np.uint64(lefts[x])]
    for x in range(len(out)):
        pair, share = pairs[x], shares[x]
        mixed = (pair & 0xFFFF) * np.uint32(256 - share) + (pair >> 16) * share
        out[x] = np.uint32(mixed + (1 << 15)) >> 16
