"""A scene at a model's ground resolution, with pixels that are square on the ground."""

from math import ceil
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.operators.geography import pixel_metres
from foveate.operators.imagery import Viewing
from foveate.operators.picture import GREY, Bytes, Picture, Window
from foveate.operators.sources.scene import Scene
from foveate.stream.protocols import InputError

TOLERANCE = 0.04
"""A difference of scale that is not worth resampling for."""
LEAST_OBJECT = 5.0
"""Pixels across an object below which a scene that must be enlarged cannot show it."""
SLIGHTLY_COARSER = 0.7
MOST_ENLARGEMENT = 16
CUBIC_REACH = 2
SUBPIXELS = 32
PIECE = 4096
"""The side, in stored pixels, of what is resampled at once."""


class View:
    """Resampling is anchored to the scene, so a pixel is the same in every window that holds it."""

    def __init__(self, scene: Scene, viewing: Viewing, name: object) -> None:
        self.scene = scene
        metres = pixel_metres(scene.georeference, scene.size)
        wanted = viewing.imagery and viewing.imagery.resolution
        scale = np.ones(2) if metres is None or not wanted else wanted / metres
        if metres is not None and wanted:
            _require_detail(name, float(metres.max()), wanted, viewing.object_size)
        self._source, coarser = scene.overview(float(scale.min()) * (1 + TOLERANCE))
        self._blocks = np.floor(scale / coarser * (1 + TOLERANCE)).clip(min=1).astype(int)
        self._steps = scale / coarser / self._blocks
        self._steps[np.abs(self._steps - 1) < TOLERANCE] = 1
        across, down = (self._steps * self._blocks * coarser).tolist()
        self.scale: tuple[float, float] = (across, down)
        """Pixels of the file to one of the view, across and down."""
        width, height = (
            ceil(side / step - 1e-6) for side, step in zip(scene.size, self.scale, strict=True)
        )
        self.size = (width, height)
        self.resolution = None if metres is None else float(np.sqrt((metres * self.scale).prod()))

    def is_empty(self, window: Window) -> bool:
        """Whether the file says, without being decoded, that it holds nothing there."""
        return self._source.is_empty(self._stored(self._support(window)))

    def read(self, window: Window) -> Picture:
        if (self._steps == 1).all() and (self._blocks == 1).all():
            return self._source.read(window)
        x0, y0, x1, y1 = window
        width, height = np.maximum(PIECE // (self._steps * self._blocks), 1).astype(int).tolist()
        pieces = [
            [
                self._resample((x, y, min(x + width, x1), min(y + height, y1)))
                for x in range(x0, x1, width)
            ]
            for y in range(y0, y1, height)
        ]
        *planes, mask = np.block(pieces)
        valid = mask > GREY
        if valid.all():
            return Picture(tuple(planes))
        return Picture(tuple(np.where(valid, plane, GREY) for plane in planes), valid=valid)

    def _resample(self, window: Window) -> Bytes:
        """The planes, and last the validity as 0..255."""
        support = self._support(window)
        picture = self._source.read(self._stored(support))
        layers: list[Any] = list(picture.planes)
        if picture.valid is not None:
            layers.append(picture.valid * np.uint8(255))
        if (self._blocks > 1).any():
            layers = [self._averaged(layer) for layer in layers]
        xs, ys = np.meshgrid(*(self._positions(window, axis, support[axis]) for axis in (0, 1)))
        method = cv2.INTER_NEAREST if (self._steps == 1).all() else cv2.INTER_CUBIC
        layers = [cv2.remap(each, xs, ys, method, None, cv2.BORDER_REPLICATE) for each in layers]
        if picture.valid is None:
            layers.append(np.full(xs.shape, 255, np.uint8))
        return np.stack(layers)

    def _averaged(self, layer: Bytes) -> NDArray[Any]:
        across, down = self._blocks.tolist()
        padded = np.pad(layer, ((0, -len(layer) % down), (0, -layer.shape[1] % across)), "edge")
        sums = cv2.boxFilter(padded, cv2.CV_32S, (across, down), anchor=(0, 0), normalize=False)
        return np.asarray(
            (sums[::down, ::across] + across * down // 2) // (across * down), np.uint8
        )

    def _positions(self, window: Window, axis: int, first: int) -> NDArray[np.float32]:
        middles = (np.arange(window[axis], window[axis + 2]) + 0.5) * self._steps[axis] - 0.5
        return np.asarray(np.rint(middles * SUBPIXELS) / SUBPIXELS - first, np.float32)

    def _support(self, window: Window) -> Window:
        """The blocks that a window is made from."""
        blocks = -(np.negative(self._source.size) // self._blocks)
        low = np.floor(window[:2] * self._steps - CUBIC_REACH).clip(0, blocks - 1)
        high = np.ceil(window[2:] * self._steps + CUBIC_REACH).clip(1, blocks)
        x0, y0, x1, y1 = map(int, (*low, *high))
        return x0, y0, x1, y1

    def _stored(self, support: Window) -> Window:
        pixels = np.minimum(np.tile(self._blocks, 2) * support, self._source.size * 2)
        x0, y0, x1, y1 = pixels.tolist()
        return x0, y0, x1, y1


def _require_detail(name: object, metres: float, wanted: float, object_size: float | None) -> None:
    scale = wanted / metres
    blurred = object_size and scale < SLIGHTLY_COARSER and object_size * scale < LEAST_OBJECT
    if blurred or scale < 1 / MOST_ENLARGEMENT:
        objects = f"objects of {object_size * wanted:.3g} m" if object_size else "the objects"
        raise InputError(
            f"{name}: its pixels of {metres:.3g} m are too coarse to show {objects}; "
            f"the model's are {wanted:.3g} m"
        )
