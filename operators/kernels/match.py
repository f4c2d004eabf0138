"""The match kernel: one layer of S and C cells over a batch of maps.

It works on a strip of rows at a time. The strip is copied, with its padding, into a buffer that
stays in cache, so tiles need no bounds checks and maps of any size need no margins.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from foveate.operators.kernels import isa as instruction_sets
from foveate.operators.kernels.cells import CHANNEL_GROUP, Layer, padding
from foveate.operators.kernels.isa import InstructionSet
from foveate.operators.kernels.jit import inlined, kernel
from foveate.operators.kernels.tile import ROWS, VECTORS, Shape, match_tile
from foveate.stream.protocols import Allocator

STRIP_ROWS = 16
CACHE_LINE = 64


def match(
    layer: Layer,
    maps: NDArray[np.uint8],
    allocate: Allocator = np.empty,
    isa: InstructionSet | None = None,
) -> NDArray[Any]:
    """Run `layer` on (count, height, width, channels) activations in 0..127."""
    isa = isa or instruction_sets.selected()
    count, height, width, channels = maps.shape
    if channels != layer.channels or maps.dtype != np.uint8:
        raise ValueError(f"the layer takes {layer.channels} uint8 channels, not {channels}")
    dtype = np.dtype(np.float32 if layer.readout else np.uint8)
    out = allocate((count, height // layer.shrink, width // layer.shrink, layer.cells), dtype)
    if out.size == 0:
        return out
    if isa.name not in layer.packed:
        layer.packed[isa.name] = _pack(layer, VECTORS * isa.lanes)
    weights, constants = layer.packed[isa.name]
    shape = Shape(
        isa.name, layer.response, layer.size, layer.stride, channels, layer.pool, dtype.itemsize
    )
    columns = -(-out.shape[2] * layer.pool // isa.columns) * isa.columns
    strip_rows = (STRIP_ROWS - 1) * layer.stride + layer.size
    strip_words = ((columns - 1) * layer.stride + layer.size) * channels // CHANNEL_GROUP
    words = np.ascontiguousarray(maps).reshape(count, height, -1).view(np.uint32)
    words.flags.writeable = False  # One compiled version then serves read-only input too.
    _specialised(shape)(
        words,
        weights,
        constants,
        layer.zero,
        np.float32(layer.softness),
        out,
        _scratch("strip", (strip_rows, strip_words), np.uint32),
        _scratch("energies", (strip_rows + 1, strip_words), np.int32),
        _scratch("norms", (ROWS, columns), np.float32),
        _scratch("line", (ROWS, columns, constants[:, 0].size), dtype),
    )
    return out


def _aligned(size: int) -> NDArray[np.uint8]:
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size]


_buffers = threading.local()


def _scratch(name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = np.dtype(dtype).itemsize
    for side in shape:
        size *= side
    if len(getattr(_buffers, name, ())) < size:
        setattr(_buffers, name, _aligned(size))
    return np.ndarray(shape, dtype, getattr(_buffers, name))


def _pack(layer: Layer, block: int) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
    """Weights as (blocks, groups, block, 4), and each block's offsets, gains and biases."""
    spare = (0, 0), (0, -layer.cells % block)
    flat = layer.prototypes.reshape(-1, layer.cells)
    blocks = -(-layer.cells // block)
    ordered = np.pad(flat, spare).reshape(-1, CHANNEL_GROUP, blocks, block).transpose(2, 0, 3, 1)
    weights = _aligned(ordered.size).view(np.int8).reshape(ordered.shape)
    weights[:] = ordered
    offsets = -layer.zero * flat.sum(axis=0, dtype=np.int32)
    floats = np.array([layer.gain, layer.bias], np.float32)
    constants = np.pad(np.vstack([offsets, floats.view(np.int32)]), spare)
    return weights, np.ascontiguousarray(constants.reshape(3, blocks, block).swapaxes(0, 1))


@cache
def _specialised(shape: Shape) -> Callable[..., None]:
    name, size, stride, pool = str(shape), shape.size, shape.stride, shape.pool
    groups = shape.channels // CHANNEL_GROUP
    margin = padding(size, stride)[0]
    tile_columns = instruction_sets.BY_NAME[shape.isa].columns
    needs_norms, inverse = shape.response != "linear", shape.response != "distance"

    def match_maps(
        maps: Any,
        weights: Any,
        constants: Any,
        zero: int,
        softness: Any,
        out: Any,
        strip: Any,
        energies: Any,
        norms: Any,
        line: Any,
    ) -> None:
        patch_rows = out.shape[1] * pool
        for image in range(len(maps)):
            for y in range(0, patch_rows, ROWS):
                row = y % STRIP_ROWS * stride
                if row == 0:
                    rows = min(len(strip), (patch_rows - y) * stride + size)
                    _stage(maps[image], y * stride - margin, margin * groups, zero, strip[:rows])
                    if needs_norms:
                        _square(strip[:rows].reshape(-1), zero, energies.reshape(-1))
                if needs_norms:
                    for dy in range(ROWS):
                        _sum_patches(energies, row + dy * stride, size, stride, groups, norms[dy])
                    if inverse:
                        _invert(norms.reshape(-1), softness)
                for block in range(len(weights)):
                    for x in range(0, norms.shape[1], tile_columns):
                        match_tile(
                            name,
                            (
                                _address(strip, row, x * stride * groups),
                                strip.strides[0],
                                _address(weights, block, 0),
                                _address(constants, block, 0),
                                _address(norms, 0, x),
                                norms.strides[0],
                                _address(line, 0, x // pool)
                                + block * constants.shape[2] * line.itemsize,
                                line.strides[0],
                                line.strides[1],
                            ),
                        )
                for dy in range(min(ROWS, patch_rows - y) // pool):
                    _unstage(line[dy], out[image, y // pool + dy])

    return kernel(match_maps, name.replace("-", ""))


@inlined
def _address(array: Any, first: int, second: int) -> Any:
    return np.int64(array.ctypes.data) + first * array.strides[0] + second * array.strides[1]


@inlined
def _copy(source: Any, target: Any) -> None:
    for index in range(min(len(source), len(target))):
        target[index] = source[index]


@kernel
def _stage(image: Any, top: int, left: int, zero: int, strip: Any) -> None:
    """Fill `strip` with the rows of `image` from `top` on, `left` words in, padded with `zero`."""
    blank = zero * 0x01010101
    for row in range(len(strip)):
        if 0 <= top + row < len(image):
            strip[row, :left] = blank
            _copy(image[top + row], strip[row, left:])
            strip[row, left + image.shape[1] :] = blank
        else:
            strip[row] = blank


@kernel
def _unstage(line: Any, out: Any) -> None:
    if line.shape[1] == out.shape[1]:
        _copy(line.reshape(-1), out.reshape(-1))
    else:
        for x in range(len(out)):
            _copy(line[x], out[x])


@kernel
def _square(words: Any, zero: int, energies: Any) -> None:
    """The sum of squares of the four activations in each word."""
    for index in range(len(words)):
        total: Any = 0
        for shift in (0, 8, 16, 24):
            value = np.int16((words[index] >> shift & 0xFF) - zero)
            total += value * value
        energies[index] = total


@inlined
def _sum_patches(energies: Any, top: int, size: int, stride: int, groups: int, out: Any) -> None:
    """|x|² for one row of patches. The last row of `energies` is spare, for the column sums."""
    rows, columns = energies[top : top + size], energies[-1]
    for word in range(len(columns)):
        total = 0
        for row in range(size):
            total += rows[row, word]
        columns[word] = total
    for x in range(len(out)):
        total = 0
        for word in range(size * groups):
            total += columns[np.uint64(x * stride * groups + word)]
        out[x] = np.int32(total)


@kernel
def _invert(norms: Any, softness: Any) -> None:
    for index in range(len(norms)):
        norms[index] = np.float32(1) / np.sqrt(norms[index] + softness)
