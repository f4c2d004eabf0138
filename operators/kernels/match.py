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
from foveate.operators.kernels.cells import CHANNEL_GROUP, Layer
from foveate.operators.kernels.isa import InstructionSet
from foveate.operators.kernels.jit import inlined, kernel
from foveate.operators.kernels.tile import ROWS, VECTORS, Shape, match_tile
from foveate.stream.protocols import Allocator

STRIP_ROWS = 16
CACHE_LINE = 64
LARGEST_UNROLLED = 6
"""Larger patches share one compiled kernel, which is as fast for them."""
_EVERY_TILE = np.empty((0, 0), np.uint8)


def match(
    layer: Layer,
    maps: NDArray[Any],
    allocate: Allocator = np.empty,
    isa: InstructionSet | None = None,
    needed: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """Run `layer` on (count, height, width, channels) activations in 0..127, or floats.

    `needed` is a coarse map of one image. Where it is zero, the output may be anything.
    """
    isa = isa or instruction_sets.selected()
    count, height, width, channels = maps.shape
    if channels != layer.channels or maps.dtype != (
        taken := np.dtype("f4" if layer.floats else "u1")
    ):
        raise ValueError(
            f"the layer takes {layer.channels} channels of its own type, not {channels}"
        )
    dtype = np.dtype(np.float32 if layer.readout else np.uint8)
    out = allocate((count, height // layer.shrink, width // layer.shrink, layer.cells), dtype)
    if out.size == 0:
        return out
    if isa.name not in layer.packed:
        layer.packed[isa.name] = _pack(layer, VECTORS * isa.lanes)
    weights, constants = layer.packed[isa.name]
    size, pixel_bytes = layer.size * (layer.size <= LARGEST_UNROLLED), channels * taken.itemsize
    widths = taken.itemsize, dtype.itemsize
    shape = Shape(isa.name, layer.response, size, layer.stride, pixel_bytes, layer.pool, *widths)
    columns = -(-out.shape[2] * layer.pool // isa.columns) * isa.columns
    strip_rows = (STRIP_ROWS - 1) * layer.stride + layer.size
    strip_words = ((columns - 1) * layer.stride + layer.size) * pixel_bytes // CHANNEL_GROUP
    words = (
        np.ascontiguousarray(maps)
        .reshape(count, height, -1)
        .view(word := np.dtype("f4" if layer.floats else "u4"))
    )
    words.flags.writeable = False  # One compiled version then serves read-only input too.
    _specialised(shape)(
        words,
        weights,
        constants,
        layer.size,
        layer.zero,
        word.type(layer.zero * (1 if layer.floats else 0x01010101)),
        np.float32(layer.softness),
        out,
        _needed_tiles(needed, out.shape[1] * layer.pool, out.shape[2] * layer.pool, isa.columns),
        _scratch("strip", (strip_rows, strip_words), word),
        _scratch("powers", (2, strip_rows + 1, strip_words), "f4" if layer.floats else "i4"),
        _scratch("norms", (ROWS + 1, columns), np.float32),
        _scratch("line", (ROWS, columns, constants[:, 0].size), dtype),
    )
    return out


def _needed_tiles(needed: NDArray[Any] | None, rows: int, columns: int, across: int) -> Any:
    if needed is None:
        return _EVERY_TILE
    fine = needed.repeat(columns // needed.shape[1], axis=1)
    wide = np.maximum.reduceat(fine, np.arange(0, columns, across), axis=1)
    tops = np.arange(0, rows, ROWS)
    upper, lower = (np.minimum(tops + n, rows - 1) * len(needed) // rows for n in (0, ROWS - 1))
    return np.ascontiguousarray(wide[upper] | wide[lower])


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


def _pack(layer: Layer, block: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Weights as (blocks, groups, block, 4), and each block's offsets, gains and biases."""
    spare = (0, 0), (0, -layer.cells % block)
    flat = layer.prototypes.reshape(-1, layer.cells)
    blocks = -(-layer.cells // block)
    group = CHANNEL_GROUP // flat.itemsize
    ordered = np.pad(flat, spare).reshape(-1, group, blocks, block).transpose(2, 0, 3, 1)
    weights = _aligned(ordered.nbytes).view(flat.dtype).reshape(ordered.shape)
    weights[:] = ordered
    offsets = -layer.zero * flat.sum(axis=0, dtype="f4" if layer.floats else "i4")
    floats = np.array([layer.gain, layer.bias], np.float32)
    constants = np.pad(np.vstack([offsets.view(np.int32), floats.view(np.int32)]), spare)
    return weights, np.ascontiguousarray(constants.reshape(3, blocks, block).swapaxes(0, 1))


@cache
def _specialised(shape: Shape) -> Callable[..., None]:
    name, fixed_size, stride, pool = str(shape), shape.size, shape.stride, shape.pool
    groups, channels = shape.pixel_bytes // CHANNEL_GROUP, shape.pixel_bytes // shape.input_bytes
    floats, centred = shape.input_bytes == 4, shape.response == "centred"
    tile_columns = instruction_sets.BY_NAME[shape.isa].columns
    needs_norms, inverse = shape.response != "linear", shape.response != "distance"

    def match_maps(
        maps: Any,
        weights: Any,
        constants: Any,
        given_size: int,
        zero: int,
        blank: Any,
        softness: Any,
        out: Any,
        needed: Any,
        strip: Any,
        powers: Any,
        norms: Any,
        line: Any,
    ) -> None:
        patch_rows, size = out.shape[1] * pool, fixed_size if fixed_size else given_size
        margin = (size - stride) // 2
        staged = False
        for image in range(len(maps)):
            for y in range(0, patch_rows, ROWS):
                row = y % STRIP_ROWS * stride
                staged = staged and row > 0
                if len(needed) and not needed[y // ROWS].any():
                    continue
                if not staged:
                    staged, first = True, y * stride - row
                    rows = min(len(strip), patch_rows * stride - first + size)
                    _stage(maps[image], first - margin, margin * groups, blank, strip[:rows])
                    for power in range(needs_norms + centred):
                        words, raised = strip[:rows].reshape(-1), powers[power].reshape(-1)
                        if floats:
                            _raise_floats(words, zero, power == 0, raised)
                        else:
                            _raise_bytes(words, zero, power == 0, raised)
                if needs_norms:
                    for dy in range(ROWS):
                        top = row + dy * stride
                        _sum_patches(powers[0], top, size, stride, groups, norms[dy])
                        if centred:
                            _sum_patches(powers[1], top, size, stride, groups, norms[-1])
                            _centre(norms[dy], norms[-1], size * size * channels)
                    if inverse:
                        _invert(norms[:ROWS].reshape(-1), softness)
                for block in range(len(weights)):
                    for x in range(0, norms.shape[1], tile_columns):
                        if len(needed) and not needed[y // ROWS, x // tile_columns]:
                            continue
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
                                size,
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
def _stage(image: Any, top: int, left: int, blank: Any, strip: Any) -> None:
    """Fill `strip` with the rows of `image` from `top` on, `left` words in, padded with `blank`."""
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
def _raise_floats(words: Any, zero: int, squared: bool, out: Any) -> None:
    for index in range(len(words)):
        value = words[index] - np.float32(zero)
        out[index] = value * value if squared else value


@kernel
def _raise_bytes(words: Any, zero: int, squared: bool, out: Any) -> None:
    """The sum of the four activations in each word, or of their squares."""
    for index in range(len(words)):
        total: Any = 0
        for shift in (0, 8, 16, 24):
            value = np.int16((words[index] >> shift & 0xFF) - zero)
            total += value * value if squared else value
        out[index] = total


@inlined
def _sum_patches(energies: Any, top: int, size: int, stride: int, groups: int, out: Any) -> None:
    """|x|² for one row of patches. The last row of `energies` is spare, for the column sums."""
    rows, columns = energies[top : top + size], energies[-1]
    for word in range(len(columns)):
        total = rows[0, word]
        for row in range(1, size):
            total += rows[row, word]
        columns[word] = total
    for x in range(len(out)):
        total = columns[np.uint64(x * stride * groups)]
        for word in range(1, size * groups):
            total += columns[np.uint64(x * stride * groups + word)]
        out[x] = energies.dtype.type(total)


@kernel
def _centre(squares: Any, sums: Any, count: int) -> None:
    for x in range(len(squares)):
        squares[x] = max(squares[x] - np.float64(sums[x]) ** 2 / count, 0)


@kernel
def _invert(norms: Any, softness: Any) -> None:
    for index in range(len(norms)):
        norms[index] = np.float32(1) / np.sqrt(norms[index] + softness)
