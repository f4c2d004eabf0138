"""The norms of a block's patches. Each step is one long loop, since short ones do not vectorise."""

from typing import Any

import numpy as np
from llvmlite import ir

from foveate.operators.kernels.cells import CHANNEL_GROUP
from foveate.operators.kernels.jit import inlined
from foveate.operators.kernels.vectors import (
    BYTE,
    SHORT,
    address,
    emitted,
    load,
    pair_products,
    pair_sums,
    splat,
    store,
)

WORDS = 16
"""Taken at a time, so buffers need as many to spare."""


@emitted
def _sum_bytes(
    builder: ir.IRBuilder, source: ir.Value, zero: ir.Value, squared: ir.Value, target: ir.Value
) -> None:
    """In plain Python, Numba would do this in 64-bit lanes."""
    lanes = WORDS * CHANNEL_GROUP
    shorts = ir.VectorType(SHORT, lanes)
    values = builder.zext(load(builder, source, ir.VectorType(BYTE, lanes)), shorts)
    values = builder.sub(values, splat(builder, builder.trunc(zero, SHORT), lanes))
    factors = builder.select(builder.trunc(squared, ir.IntType(1)), values, shorts([1] * lanes))
    store(builder, pair_sums(builder, pair_products(builder, values, factors)), target)


@inlined
def sum_pixels(words: Any, zero: int, squared: bool, halvings: int, buffers: Any) -> int:
    """Add up activations, or their squares, in runs of 2**halvings words.

    Returns which of the two `buffers` has the sums.
    """
    out = buffers[0]
    if isinstance(words[0], np.float32):
        for index in range(len(words)):
            value = words[index] - np.float32(zero)
            out[index] = value * value if squared else value
    else:
        for index in range(0, len(words), WORDS):
            _sum_bytes(address(words, index), zero, squared, address(out, index))
    for turn in range(halvings):
        terms, out = buffers[turn % 2], buffers[1 - turn % 2]
        for index in range(len(words) >> turn + 1):
            out[index] = terms[np.uint64(2 * index)] + terms[np.uint64(2 * index + 1)]
    return halvings % 2


@inlined
def sum_patches(
    pixels: Any, size: int, stride: int, terms: int, rows: int, columns: Any, out: Any
) -> None:
    """Sum `terms` values of each of a patch's pixels: down into `columns`, then across.

    The last few patches of each row run on into the next, and mean nothing.
    """
    step = stride * terms
    pitch = len(out) // rows * step
    # At a stride of one, all the rows are one run.
    length = rows * pitch if stride == 1 else pitch
    for start in range(0, rows * pitch, length):
        source, target = pixels[start * stride :], columns[start:]
        for x in range(length):
            total = source[x]
            for row in range(1, size):
                total += source[np.uint64(row * pitch + x)]
            target[x] = total
    for x in range(len(out)):
        total = columns[np.uint64(x * step)]
        for term in range(1, size * terms):
            total += columns[np.uint64(x * step + term)]
        out[x] = pixels.dtype.type(total)


@inlined
def centre(squares: Any, sums: Any, count: int) -> None:
    for x in range(len(squares)):
        squares[x] = max(squares[x] - np.float64(sums[x]) ** 2 / count, 0)


@inlined
def invert(norms: Any, softness: Any) -> None:
    for index in range(len(norms)):
        norms[index] = np.float32(1) / np.sqrt(norms[index] + softness)
