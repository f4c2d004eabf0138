"""C cells that the match kernel cannot fuse: those that overlap, or pool over several bands."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate.operators.kernels.jit import kernel

Maps = NDArray[np.float32]


def raise_to(
    grid: Maps, first: int, maps: Maps, rows: NDArray[np.int64], columns: NDArray[np.int64]
) -> None:
    """Raise `grid[rows[y], columns[x], first:]` to `maps[y, x]`, wherever that is more."""
    _raise_to(grid, first, maps, rows.clip(0, len(grid) - 1), columns.clip(0, grid.shape[1] - 1))


@kernel
def _raise_to(grid: Any, first: int, maps: Any, rows: Any, columns: Any) -> None:
    for y in range(len(maps)):
        for x in range(maps.shape[1]):
            target, source = grid[rows[y], columns[x], first:], maps[y, x]
            for index in range(len(source)):
                target[index] = max(target[index], source[index])


def unshuffle(blocks: Maps, gains: Maps, merged: bool) -> Maps:
    """From responses by 2x2 block, (rows, columns, 2, 2, sizes, 4), to their sizes by pixel.

    `gains` is (sizes, height, width). The result is (height, width, sizes, 4), or if `merged` the
    greatest over the sizes, (height, width, 1, 4).
    """
    sizes, height, width = gains.shape
    out = np.zeros((height, width, 1 if merged else sizes, 4), np.float32)
    _unshuffle(blocks, gains, out)
    return out


@kernel
def _unshuffle(blocks: Any, gains: Any, out: Any) -> None:
    for y in range(len(out)):
        for size in range(len(gains)):
            source, target = blocks[y >> 1, :, y & 1], out[y, :, min(size, out.shape[2] - 1)]
            for x in range(len(target)):
                gain = gains[size, y, x]
                for angle in range(4):
                    value = abs(source[x >> 1, x & 1, size, angle]) * gain
                    target[x, angle] = max(target[x, angle], value)
