"""What has changed in a fixed camera's picture, so that the rest need not be looked at again."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.picture import Bytes, Window

BLOCKS_TO_AN_OBJECT, BLOCK_RANGE = 3, (2, 4)
"""Across. A block's side in pixels of the thumbnail is kept to that range."""
OF_CONTRAST, OF_NOISE, LEAST, MOST = 0.2, 4.5, 2.0, 12.0
"""A thumbnail's pixel has changed if it moves by this share of the picture's deviation, kept
between the last two, and by so many deviations of the noise."""
BUSIEST = 0.6
"""With more of the blocks changed, it is as quick to look at them all."""
STALE, REVISITED = 1, 2
"""In blocks from a change: where earlier objects are forgotten, and where new ones are sought."""


@dataclass(frozen=True)
class Changes:
    distances: Bytes
    """For each block, how many blocks away the nearest changed one is."""
    grain: int
    """Pixels across a block."""

    @property
    def bounds(self) -> Window:
        """Of the pixels where objects are sought."""
        x, y, width, height = cv2.boundingRect((self.distances <= REVISITED).view(np.uint8))
        return x * self.grain, y * self.grain, (x + width) * self.grain, (y + height) * self.grain

    def near(self, points: Floats, blocks: int) -> NDArray[np.bool_]:
        last = np.subtract(self.distances.shape[::-1], 1)
        x, y = np.moveaxis((points // self.grain).clip(0, last).astype(np.int64), -1, 0)
        return np.asarray(self.distances[y, x] <= blocks)

    def cells_away(self, window: Window, cell: int, step: float) -> Bytes:
        """For each cell of a band's window, how far the nearest is in which objects are sought."""
        rows, columns = (
            (np.arange(low + cell / 2, high, cell) * (step / self.grain)).astype(np.int64)
            for low, high in (window[1::2], window[::2])
        )
        away = self.distances.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        return _distances_from(away <= REVISITED)


def _distances_from(places: NDArray[np.bool_]) -> Bytes:
    distances = cv2.distanceTransform((~places).view(np.uint8), cv2.DIST_C, 3)
    return np.asarray(np.minimum(distances, 255), np.uint8)


class ChangeFinder:
    """Compares each block with its look when it last changed, so that slow drift adds up."""

    def __init__(self, object_size: float) -> None:
        self._halvings = int(np.clip(np.log2(object_size / 6), 0, 3))
        block = round(object_size / BLOCKS_TO_AN_OBJECT / 2**self._halvings)
        self._block = int(np.clip(block, *BLOCK_RANGE))
        self._reference: NDArray[Any] = np.empty((0, 0), np.uint8)

    def __call__(self, luma: Bytes, afresh: bool) -> Changes | None:
        """None if the whole picture is to be looked at."""
        thumbnail, block = self._thumbnail(luma), self._block
        if not afresh and thumbnail.shape == self._reference.shape:
            difference = cv2.absdiff(thumbnail, self._reference)
            noise = 1.25 * np.minimum(difference[::5, ::5], MOST).mean()
            contrast = np.clip(OF_CONTRAST * thumbnail[::5, ::5].std(), LEAST, MOST)
            greatest = cv2.dilate(difference, np.ones((block, block)), anchor=(0, 0))
            changed = greatest[::block, ::block] > min(max(contrast, OF_NOISE * noise), 2 * MOST)
            if changed.mean() <= BUSIEST and noise < MOST / 2:
                size = thumbnail.shape[::-1]
                where = cv2.resize(changed.view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
                cv2.copyTo(thumbnail, where, self._reference)
                return Changes(_distances_from(changed), block << self._halvings)
        self._reference = thumbnail
        return None

    def _thumbnail(self, luma: NDArray[Any]) -> NDArray[Any]:
        for _ in range(self._halvings):
            height, width = (max(1, side // 2) for side in luma.shape)
            luma = cv2.resize(
                luma[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA
            )
        below, beside = (-side % self._block for side in luma.shape)
        return cv2.copyMakeBorder(luma, 0, below, 0, beside, cv2.BORDER_REPLICATE)
