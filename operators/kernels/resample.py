"""Resampling in integer arithmetic, so that a tile gives the same pixels as its whole scene."""

from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.kernels.jit import inlined, kernel, lean_kernel, read_only
from foveate.operators.kernels.vectors import (
    BYTE,
    INT,
    SHORT,
    address,
    copy_bytes,
    emitted,
    load,
    pair_products,
    splat,
    store,
)
from foveate.operators.picture import GREY, Bytes
from foveate.stream.protocols import Allocator

FRACTION_BITS = 24
ONE = 1 << FRACTION_BITS
"""Positions are fixed-point numbers of pixels."""
WINDOW, BLENDED = 16, 8
"""The pixels of a row that one shuffle can pick from, and the outputs that it serves."""


def halve(plane: Bytes, allocate: Allocator = np.empty) -> Bytes:
    """The mean of each 2x2 block. An odd last row or column is repeated."""
    out = allocate(((plane.shape[0] + 1) // 2, (plane.shape[1] + 1) // 2), np.uint8)
    _halve(read_only(plane), out)
    return out


@lean_kernel
def _halve(plane: Any, out: Any) -> None:
    height, width = plane.shape
    for y in range(len(out)):
        upper, lower, line = plane[2 * y], plane[min(2 * y + 1, height - 1)], out[y]
        for x in range(width // 2):
            left, right = np.uint64(2 * x), np.uint64(2 * x + 1)
            line[x] = (upper[left] + upper[right] + lower[left] + lower[right] + 2) >> 2
        if width % 2:
            line[-1] = (upper[-1] + lower[-1] + 1) >> 1


def sample(
    plane: Bytes,
    views: Floats,
    rows: NDArray[np.int64],
    out: Bytes,
    shrink: int = 1,
    origin: tuple[int, int] = (0, 0),
    skip: tuple[int, int] = (0, 0),
) -> None:
    """Fill `out[rows]`, of (count, height, width), bilinearly from `plane`; `GREY` outside it.

    The plane begins at `origin` in a scene, and is `shrink` times smaller. Each of `views` is the
    corner (x, y) and the steps across and down, in the scene's pixels; a negative step mirrors.
    The output leaves out each view's first `skip` columns and rows.
    """
    width = plane.shape[1]
    if width < WINDOW:
        plane = np.pad(plane, [(0, 0), (0, WINDOW - width)])
    _sample(read_only(plane), width, views, rows, out, shrink, origin, skip)


@kernel
def _sample(
    plane: Any, width: int, views: Any, rows: Any, out: Any, shrink: int, origin: Any, skip: Any
) -> None:
    length = out.shape[2]
    starts, line = np.empty(length, np.int64), np.empty(length + BLENDED, np.uint8)
    picks, shares = np.zeros((len(line), 2), np.uint8), np.zeros((len(line), 2), np.int16)
    for row in rows:
        x0, x_step = _grid(views[row, 0], views[row, 2], shrink, origin[0], skip[0])
        y0, y_step = _grid(views[row, 1], views[row, 3], shrink, origin[1], skip[1])
        # As many at a time as lie in one window. What is blended beyond them is written over.
        group = min(BLENDED, 1 + (WINDOW - 2) * ONE // max(abs(x_step), 1))
        for first in range(0, length, group):
            last = min(first + group, length) - 1
            leftmost = _locate(x0 + min(first * x_step, last * x_step), width)[1]
            starts[first] = start = min(leftmost, plane.shape[1] - WINDOW)
            for x in range(first, last + 1):
                inside, left, share = _locate(x0 + x * x_step, width)
                picks[x, 0], picks[x, 1] = left - start, left - start + (share > 0)
                shares[x, 0], shares[x, 1] = (256 - share) * inside, share * inside
        for y in range(out.shape[1]):
            inside, top, share = _locate(y0 + y * y_step, len(plane))
            if inside:
                upper, lower = address(plane, top), address(plane, top + (share > 0))
                x = 0
                while x < length:
                    windows = upper + starts[x], lower + starts[x]
                    _blend(*windows, share, address(picks, x), address(shares, x), address(line, x))
                    x += group
            else:
                line[:] = GREY
            target = address(out, row) + y * out.strides[1]
            copy_bytes(address(line, 0), target, length)


@inlined
def _grid(corner: float, step: float, shrink: int, origin: int, skip: int) -> tuple[int, int]:
    """The first position and the step. It rounds in the scene, then moves to the tile exactly."""
    first = round((corner + step / 2) / shrink * ONE) - ONE // 2
    stride = round(step / shrink * ONE)
    return first + stride * skip - origin * ONE // shrink, stride


@inlined
def _locate(position: int, length: int) -> tuple[bool, int, int]:
    """Whether a position is on the plane, the pixel before it, and the next one's share in 256."""
    inside = -ONE // 2 <= position <= length * ONE - ONE // 2
    clamped = min(max(position, 0), (length - 1) * ONE)
    return inside, clamped >> FRACTION_BITS, clamped >> (FRACTION_BITS - 8) & 0xFF


@emitted
def _blend(builder: ir.IRBuilder, *values: ir.Value) -> None:
    """Pick pairs of pixels from two rows' windows, and blend each four into one."""
    upper, lower, share, picks, shares, target = values
    window, shorts = ir.VectorType(BYTE, WINDOW), ir.VectorType(SHORT, WINDOW)
    order, share = load(builder, picks, window), builder.trunc(share, SHORT)
    # Measured from grey, the sums fit signed lanes, and shares of nothing give grey.
    mixed = shorts([-GREY << 8] * WINDOW)
    for row, weight in ((upper, builder.sub(SHORT(256), share)), (lower, share)):
        pixels, picked = load(builder, row, window), window(None)
        for lane in map(INT, range(WINDOW)):  # LLVM makes one shuffle of this.
            pixel = builder.extract_element(pixels, builder.extract_element(order, lane))
            picked = builder.insert_element(picked, pixel, lane)
        weighed = builder.mul(builder.zext(picked, shorts), splat(builder, weight, WINDOW))
        mixed = builder.add(mixed, weighed)
    sums = pair_products(builder, mixed, load(builder, shares, shorts))
    sums = builder.add(sums, sums.type([(GREY << 16) + (1 << 15)] * BLENDED))
    rounded = builder.lshr(sums, sums.type([16] * BLENDED))
    store(builder, builder.trunc(rounded, ir.VectorType(BYTE, BLENDED)), target)
