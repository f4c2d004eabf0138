"""Local HMAX, as a first pass: C2 is pooled in windows, and their scores make a map."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.classic.areas import V1, V2, Dictionary, Point, Scales
from foveate.operators.cortex.classic.classifiers import Classifier
from foveate.operators.detections import Floats, boxes_around, centres, extents, sigmoid
from foveate.operators.kernels.peaks import find_peaks
from foveate.operators.kernels.pooling import Maps, raise_to
from foveate.operators.picture import Bytes
from foveate.stream.protocols import Allocator

OUTLINE_DETAIL = 4
"""Outlines are traced on a map enlarged so many times."""


@dataclass(frozen=True)
class View:
    """What a stage has made of a band's window."""

    content: Any
    corner: Point
    size: Point


@dataclass(frozen=True)
class Windows:
    area1: V1
    area2: V2
    readout: Classifier
    cell: int
    """Pixels from one window to the next."""
    shapes: tuple[Point, ...]
    """Each size of window: cells across and down, both odd."""
    averaged: bool
    """Whether a place gets the mean score of the windows that cover it, or that of its own."""
    smoothing: float
    """The Gaussian's deviation in pixels."""
    least: float
    """The probability that a blob's peak must have."""
    most: int | None = None
    """Blobs in a frame or tile."""
    stretch: tuple[float, float] = (1.0, 1.0)
    """From a blob's width and height to those of its object."""

    @property
    def halo(self) -> int:
        """Pooling, averaging and tracing each reach over a window, and so may a rival's box."""
        stride = max(self.area1.strides)
        cells = self.area2.reach * (stride if isinstance(self.area2, Dictionary) else 1)
        window = max(map(max, self.shapes)) * self.cell
        return round(
            self.area1.reach
            + cells
            + (2 + max(self.stretch)) * window
            + 4 * self.smoothing
            + self.cell
        )

    @property
    def operations(self) -> float:
        density = sum(stride**-2.0 for stride in self.area1.strides)
        return self.area1.operations + self.area2.operations * density

    @property
    def cells(self) -> list[int]:
        return [self.area1.cells, self.area2.cells]

    def see(
        self, planes: Bytes, corner: Point, size: Point, allocate: Allocator = np.empty
    ) -> View:
        """`size` is as much of the planes as lies on the scene."""
        return View(self.area1.see(planes[0, 0, : size[1], : size[0]]), corner, size)

    def v1(self, view: View, allocate: Allocator = np.empty, distances: object = None) -> View:
        return View(self.area1(view.content, view.corner), view.corner, view.size)

    def v2(self, view: View, allocate: Allocator = np.empty, distances: object = None) -> Maps:
        """Each prototype's best match, over all scales, in each cell of the grid."""
        c1: Scales = view.content
        columns, rows = (-(-side // self.cell) for side in view.size)
        grid = allocate((rows, columns, self.area2.cells), np.float32)
        grid[:] = -np.inf
        for scale in c1:
            first = 0
            for s2 in self.area2.responses(scale):
                x, y = ((s2.centres(axis) - view.corner[axis]) // self.cell for axis in (0, 1))
                raise_to(grid, first, s2.maps, y.astype(np.int64), x.astype(np.int64))
                first += s2.maps.shape[2]
        return grid

    def local_c2(self, grid: Maps, shape: Point) -> NDArray[Any]:
        """For the window round each cell. One that would stick out is moved in, to see as much."""
        for axis, side in zip((1, 0), shape, strict=True):
            length = grid.shape[axis]
            grid, side, reached = grid.swapaxes(0, axis), min(side, length), 1
            while reached < side:
                shift = min(reached, side - reached)
                grid, reached = np.maximum(grid[:-shift], grid[shift:]), reached + shift
            grid = grid[(np.arange(length) - side // 2).clip(0, len(grid) - 1)].swapaxes(0, axis)
        return self.area2.finish(grid.clip(min=-1e4))

    def classify(
        self, grid: Maps, allocate: Allocator = np.empty, distances: object = None
    ) -> Floats:
        """(rows, columns, classes) of probabilities."""
        from scipy.ndimage import correlate1d, gaussian_filter

        maps = []
        for shape in self.shapes:
            features = self.local_c2(grid, shape)
            scores = sigmoid(self.readout(features.reshape(-1, grid.shape[2])))
            scores = scores.reshape(*grid.shape[:2], -1)
            for axis, side in zip((1, 0), shape, strict=True) if self.averaged else ():
                scores = correlate1d(scores, np.full(side, 1 / side), axis, mode="nearest")
            maps.append(scores)
        deviation = self.smoothing / self.cell
        heat: Floats = gaussian_filter(
            np.mean(maps, axis=0), (deviation, deviation, 0), mode="nearest"
        )
        return heat

    def blobs(self, heat: Floats) -> tuple[Floats, Floats, NDArray[np.int64]]:
        """The box in the window's pixels, the peak probability and the class of each, best first.

        A blob is the connected part above half its peak, as far as a window from it. So touching
        objects stay apart, and no blob can wander across a scene and its tiles.
        """
        reach, found = np.max(self.shapes, axis=0)[::-1], []
        for kind, layer in enumerate(np.moveaxis(heat, 2, 0).astype(np.float32)):
            for peak in find_peaks(layer, self.least):
                low = (peak - reach).clip(0)
                near = layer[low[0] : peak[0] + reach[0] + 1, low[1] : peak[1] + reach[1] + 1]
                fine = cv2.resize(near, None, fx=OUTLINE_DETAIL, fy=OUTLINE_DETAIL)
                seed = ((peak - low)[::-1] * OUTLINE_DETAIL + OUTLINE_DETAIL // 2).tolist()
                above = (fine > layer[*peak] / 2).astype(np.uint8)
                x, y, width, height = cv2.floodFill(above, None, seed, (2,))[3]
                box = np.array([x, y, x + width, y + height]) / OUTLINE_DETAIL + np.tile(
                    low[::-1], 2
                )
                found.append([*box * self.cell, layer[*peak], kind])
        rows = np.reshape(found, (-1, 6))
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        boxes = boxes_around(centres(rows[:, :4]), extents(rows[:, :4]) * self.stretch)
        return boxes, rows[:, 4], rows[:, 5].astype(np.int64)
