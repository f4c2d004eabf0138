"""The match kernel: one layer of S and C cells over a batch of maps.

It works on a block of patches at a time. Their pixels are copied, with their padding, into a buffer
that stays in cache, so tiles need no bounds checks and maps of any size need no margins.
"""

import threading
from collections.abc import Callable
from functools import cache
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate.operators.kernels import isa as instruction_sets
from foveate.operators.kernels.cells import CHANNEL_GROUP, Layer, safe_run
from foveate.operators.kernels.isa import InstructionSet
from foveate.operators.kernels.jit import inlined, lean_kernel, read_only
from foveate.operators.kernels.norms import WORDS, centre, invert, sum_patches, sum_pixels
from foveate.operators.kernels.tile import ROWS, VECTORS, Shape, match_tile
from foveate.operators.kernels.vectors import address, copy_bytes, prefer_wide_vectors
from foveate.stream.protocols import Allocator

BLOCK_ROWS, BLOCK_COLUMNS = 12, 96
CACHE_LINE = 64
LARGEST_UNROLLED = 6
"""Larger patches share one compiled kernel, which is as fast for them."""


class Region(NamedTuple):
    """Where an image's output is wanted: wherever a coarse map of it is at most `reach`."""

    distances: NDArray[np.uint8]
    reach: int


_EVERYWHERE = Region(np.zeros((1, 1), np.uint8), 0)


def match(
    layer: Layer,
    maps: NDArray[Any],
    allocate: Allocator = np.empty,
    isa: InstructionSet | None = None,
    region: Region | None = None,
) -> NDArray[Any]:
    """Run `layer` on (count, height, width, channels) activations in 0..127, or floats.

    Outside the `region`, the output may be anything.
    """
    isa = isa or instruction_sets.selected()
    if isa.name not in layer.packed:
        layer.packed[isa.name] = _Packed(layer, isa)
    packed: _Packed = layer.packed[isa.name]
    count, height, width, channels = maps.shape
    if channels != layer.channels or maps.dtype != packed.takes:
        raise ValueError(
            f"the layer takes {layer.channels} channels of its own type, not {channels}"
        )
    shrink = layer.shrink
    out = allocate((count, height // shrink, width // shrink, layer.cells), packed.gives)
    if out.size:
        distances, reach = region or _EVERYWHERE
        words = read_only(maps).reshape(count, height, -1).view(packed.word)
        packed.run(words, out, read_only(distances), reach, *packed.cells, *packed.scratch())
    return out


_buffers = threading.local()


class _Packed:
    """A layer as one instruction set runs it."""

    def __init__(self, layer: Layer, isa: InstructionSet) -> None:
        self.takes, self.word = map(np.dtype, ("f4", "f4") if layer.floats else ("u1", "u4"))
        self.gives = np.dtype(np.float32 if layer.readout else np.uint8)
        weights, constants = _arrange(layer, VECTORS * isa.lanes)
        blank = self.word.type(layer.zero * (1 if layer.floats else 0x01010101))
        self.cells = weights, constants, layer.size, layer.zero, blank, np.float32(layer.softness)
        shape = Shape(
            isa.name,
            layer.response,
            layer.size * (layer.size <= LARGEST_UNROLLED),
            layer.stride,
            layer.channels * self.takes.itemsize,
            layer.pool,
            self.takes.itemsize,
            self.gives.itemsize,
            safe_run(layer.prototypes) if isa.widen and not layer.floats else 1,
        )
        self.run = _specialised(shape)
        rows, columns = (side * layer.stride + layer.size for side in (BLOCK_ROWS, BLOCK_COLUMNS))
        words = rows * columns * shape.pixel_bytes // CHANNEL_GROUP + WORDS
        self._buffers = (
            ((words,), self.word),
            ((2, words), np.dtype("f4" if layer.floats else "i4")),
            ((2, BLOCK_ROWS * columns), np.dtype("f4")),
            ((ROWS, isa.columns, VECTORS * isa.lanes), self.gives),
        )

    def scratch(self) -> list[NDArray[Any]]:
        """This thread's buffers for a block's pixels, their powers and norms, and one tile."""
        own: dict[Any, list[NDArray[Any]]] = vars(_buffers)
        if self._buffers not in own:
            own[self._buffers] = [np.zeros(*each) for each in self._buffers]
        return own[self._buffers]


def _arrange(layer: Layer, bank: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Weights as (banks, groups, bank, 4), and each bank's offsets, gains and biases."""
    spare = (0, 0), (0, -layer.cells % bank)
    flat = layer.prototypes.reshape(-1, layer.cells)
    banks = -(-layer.cells // bank)
    group = CHANNEL_GROUP // flat.itemsize
    ordered = np.pad(flat, spare).reshape(-1, group, banks, bank).transpose(2, 0, 3, 1)
    memory = np.empty(ordered.nbytes + CACHE_LINE, np.uint8)
    weights = np.ndarray(ordered.shape, flat.dtype, memory, -memory.ctypes.data % CACHE_LINE)
    weights[:] = ordered
    offsets = -layer.zero * flat.sum(axis=0, dtype="f4" if layer.floats else "i4")
    floats = np.array([layer.gain, layer.bias], np.float32)
    constants = np.pad(np.vstack([offsets.view(np.int32), floats.view(np.int32)]), spare)
    return weights, np.ascontiguousarray(constants.reshape(3, banks, bank).swapaxes(0, 1))


@cache
def _specialised(shape: Shape) -> Callable[..., None]:
    name, fixed_size, stride, pool = str(shape), shape.size, shape.stride, shape.pool
    groups, channels = shape.pixel_bytes // CHANNEL_GROUP, shape.pixel_bytes // shape.input_bytes
    halvings = gcd(groups, 1024).bit_length() - 1
    across, terms = instruction_sets.BY_NAME[shape.isa].columns, groups >> halvings
    needs_norms, inverse = shape.response != "linear", shape.response != "distance"
    centred = shape.response == "centred"

    def match_maps(
        maps: Any,
        out: Any,
        distances: Any,
        reach: int,
        weights: Any,
        constants: Any,
        given_size: int,
        zero: int,
        blank: Any,
        softness: Any,
        pixels: Any,
        powers: Any,
        norms: Any,
        spare: Any,
    ) -> None:
        prefer_wide_vectors()
        size, bank = fixed_size if fixed_size else given_size, constants.shape[2]
        height, width, margin = out.shape[1] * pool, out.shape[2] * pool, (size - stride) // 2
        scale = len(distances) / height, distances.shape[1] / width
        blocks = len(maps), -(-height // BLOCK_ROWS), -(-width // BLOCK_COLUMNS)
        for image, down, along in np.ndindex(blocks):
            top, left = down * BLOCK_ROWS, along * BLOCK_COLUMNS
            bottom, right = min(top + BLOCK_ROWS, height), min(left + BLOCK_COLUMNS, width)
            if not _wanted(distances, reach, scale, top, bottom, left, right):
                continue
            rows = -(-(bottom - top) // ROWS) * ROWS
            columns = -(-(right - left) // across) * across + (size - 1) // stride
            pitch = columns * stride * groups
            block = pixels[: ((rows - 1) * stride + size) * pitch]
            corner = top * stride - margin, (left * stride - margin) * groups
            _stage(maps[image], corner, blank, block, pitch)
            for power in range(needs_norms + centred):
                summed = sum_pixels(block, zero, power == 0, halvings, powers)
                sums = norms[power, : rows * columns]
                sum_patches(powers[summed], size, stride, terms, rows, powers[1 - summed], sums)
            if centred:
                centre(norms[0, : rows * columns], norms[1], size * size * channels)
            if needs_norms and inverse:
                invert(norms[0, : rows * columns], softness)
            for y in range(top, bottom, ROWS):
                for first in range(0, out.shape[3], bank):
                    for x in range(left, right, across):
                        below, beyond = min(y + ROWS, height), min(x + across, width)
                        if len(distances) > 1 and not _wanted(
                            distances, reach, scale, y, below, x, beyond
                        ):
                            continue
                        target = out[image, y // pool :, x // pool :, first:]
                        whole = (below, beyond) == (y + ROWS, x + across)
                        whole = whole and first + bank <= out.shape[3]
                        steps = target.strides if whole else spare.strides
                        match_tile(
                            name,
                            (
                                address(block, ((y - top) * pitch + (x - left) * groups) * stride),
                                pitch * block.itemsize,
                                address(weights, first // bank),
                                address(constants, first // bank),
                                address(norms[0], (y - top) * columns + x - left),
                                columns * norms.itemsize,
                                address(target, 0) if whole else address(spare, 0),
                                steps[0],
                                steps[1],
                                size,
                            ),
                        )
                        if not whole:
                            _trim(spare[: ROWS // pool, : across // pool], target)

    return lean_kernel(match_maps, name.replace("-", ""))


@inlined
def _wanted(
    distances: Any, reach: int, scale: Any, top: int, bottom: int, left: int, right: int
) -> bool:
    for row in range(int((top + 0.5) * scale[0]), int((bottom - 0.5) * scale[0]) + 1):
        for column in range(int((left + 0.5) * scale[1]), int((right - 0.5) * scale[1]) + 1):
            if distances[row, column] <= reach:
                return True
    return False


@inlined
def _stage(image: Any, corner: Any, blank: Any, block: Any, pitch: int) -> None:
    """Fill `block` with the words of `image` from (row, word) `corner` on, or `blank` beyond it."""
    (top, left), rows = corner, len(block) // pitch
    start, stop = max(left, 0), min(left + pitch, image.shape[1])
    if top < 0 or top + rows > len(image) or stop - start < pitch:
        block[:] = blank
    for row in range(max(top, 0), min(top + rows, len(image))):
        target = address(block, (row - top) * pitch + start - left)
        copy_bytes(address(image[row], start), target, (stop - start) * image.itemsize)


@inlined
def _trim(tile: Any, out: Any) -> None:
    """Keep as much of a tile as fits."""
    cells = min(tile.shape[2], out.shape[2])
    for y in range(min(len(tile), len(out))):
        for x in range(min(tile.shape[1], out.shape[1])):
            copy_bytes(address(tile[y], x), address(out[y], x), cells * tile.itemsize)
