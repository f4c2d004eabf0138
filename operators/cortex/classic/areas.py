"""V1 and V2 as the papers have them. Each takes and gives maps at one or more scales."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.kernels.cells import BRIGHTEST, CHANNEL_GROUP, Layer
from foveate.operators.kernels.match import match
from foveate.operators.kernels.pooling import Maps, raise_to, unshuffle
from foveate.operators.kernels.retina import equalise
from foveate.operators.picture import Bytes

ORIENTATIONS = 4
C1_STEP = 1 / 256
"""Of 7-bit C1. A Gabor's response to a natural picture is hardly ever over a half."""

Point: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Scale:
    """(rows, columns, channels), with the place of each cell in the band's pixels."""

    maps: NDArray[Any]
    stride: int
    first: tuple[float, float]
    """The centre of the first cell."""

    def centres(self, axis: int) -> Floats:
        return self.first[axis] + self.stride * np.arange(self.maps.shape[1 - axis], dtype=float)

    def within(self, box: Floats) -> "Scale":
        """The cells that are centred in a box, and at least one."""
        last = np.subtract(self.maps.shape[1::-1], 1)
        x0, y0 = np.ceil((box[:2] - self.first) / self.stride).clip(0, last).astype(int)
        x1, y1 = np.floor((box[2:] - self.first) / self.stride).clip((x0, y0), last).astype(int)
        first = self.first[0] + x0 * self.stride, self.first[1] + y0 * self.stride
        return Scale(self.maps[y0 : y1 + 1, x0 : x1 + 1], self.stride, first)


Scales: TypeAlias = tuple[Scale, ...]


@dataclass(frozen=True)
class GaborBank:
    """Serre's S1 and C1. Each band has two sizes of filter at four orientations.

    The kernel wants many channels and cells, so a 2x2 block of pixels is one position with four
    channels, and a band's filters for each of the four pixels are its 32 cells.
    """

    layers: tuple[Layer, ...]
    sizes: tuple[tuple[int, int], ...]
    strides: tuple[int, ...]
    mirrored: bool
    """Whether the picture is mirrored beyond its edges. Otherwise S1 is blank near them."""

    @property
    def reach(self) -> int:
        return max(map(max, self.sizes)) // 2 + 2 * max(self.strides)

    @property
    def operations(self) -> float:
        return sum(layer.prototypes.size for layer in self.layers) / 2

    @property
    def cells(self) -> int:
        return ORIENTATIONS

    def see(self, luma: Bytes) -> NDArray[Any]:
        return luma.astype(np.float32) if self.layers[0].floats else luma >> 1

    def pictures(self) -> Bytes:
        first = self.layers[0].prototypes[..., ORIENTATIONS : 2 * ORIENTATIONS]
        side = len(first)
        return _greys(
            first.reshape(side, side, 2, 2, -1).swapaxes(1, 2).reshape(2 * side, 2 * side, -1)
        )

    def s1(self, image: NDArray[Any], band: int, merged: bool = False) -> Maps:
        """(height, width, sizes, orientations): |G·I| / |I| over each filter's window."""
        layer, (height, width) = self.layers[band], image.shape
        margin = 2 * (layer.size // 2) * self.mirrored
        spare = (margin, margin + height % 2, margin, margin + width % 2)
        wider = cv2.copyMakeBorder(image, *spare, cv2.BORDER_REFLECT)
        blocks = wider.reshape(len(wider) // 2, 2, -1, 2).swapaxes(1, 2)
        responses = match(layer, blocks.reshape(1, *blocks.shape[:2], CHANNEL_GROUP))[0]
        responses = responses.reshape(*responses.shape[:2], 2, 2, -1, ORIENTATIONS)
        gains = np.array([self._inverse_norms(image, size) for size in self.sizes[band]])
        return unshuffle(
            np.ascontiguousarray(responses[margin // 2 :, margin // 2 :]), gains, merged
        )

    def __call__(self, image: NDArray[Any], corner: Point = (0, 0)) -> Scales:
        """C1. The pooling grid is the scene's, in which the image starts at `corner`."""
        scales = []
        for band, stride in enumerate(self.strides):
            (x0, dx), (y0, dy) = (divmod(edge, stride) for edge in corner)
            s1 = self.s1(image, band, merged=True)[:, :, 0]
            rows, columns = (
                (np.arange(n + 1) + d) // stride for n, d in zip(s1.shape, (dy, dx), strict=False)
            )
            squares = np.zeros((rows[-1] + 2, columns[-1] + 2, ORIENTATIONS), np.float32)
            raise_to(squares, 0, s1, rows, columns)
            tall = np.maximum(squares[:-1], squares[1:])
            c1: NDArray[Any] = np.maximum(tall[:, :-1], tall[:, 1:])
            if not self.layers[band].floats:
                c1 = np.rint(c1 / C1_STEP).clip(max=BRIGHTEST).astype(np.uint8)
            scales.append(Scale(c1, stride, ((x0 + 1) * stride, (y0 + 1) * stride)))
        return tuple(scales)

    def _inverse_norms(self, image: NDArray[Any], size: int) -> Maps:
        energy = cv2.sqrBoxFilter(
            image, cv2.CV_32F, (size, size), None, (-1, -1), False, cv2.BORDER_REFLECT
        )
        gains = np.asarray(1 / np.sqrt(np.maximum(energy, 1)), np.float32)
        if not self.mirrored:
            half = size // 2
            gains[: half + 1] = gains[-half:] = gains[:, : half + 1] = gains[:, -half:] = 0
        return gains


@dataclass(frozen=True)
class Column:
    """PANN's S and C cells: exp(-(1 - w·x) / width) on zero-mean, unit patches, pooled 2x2.

    The layer gives 127 w·x. The exponential rises with it, so it is taken after the pooling.
    """

    layer: Layer
    width: float
    strides: ClassVar = (2,)

    @property
    def reach(self) -> int:
        return self.layer.size + 8

    @property
    def operations(self) -> float:
        return 2.0 * self.layer.prototypes.size

    @property
    def cells(self) -> int:
        return self.layer.cells

    def see(self, luma: Bytes) -> NDArray[Any]:
        """The retina's local contrast, in each of the channels that the kernel takes at once."""
        contrast = equalise(luma[None, None])[0, :, :, :1].repeat(self.layer.channels, axis=2)
        return contrast.astype(np.float32) if self.layer.floats else contrast

    def pictures(self) -> Bytes:
        return _greys(self.layer.prototypes[:, :, 0])

    def __call__(self, image: NDArray[Any], corner: Point = (0, 0)) -> Scales:
        spare = [(0, -side % 2) for side in image.shape[:2]]
        pooled = match(self.layer, np.pad(image, [*spare, (0, 0)], "edge")[None])[0]
        if self.layer.floats:
            pooled = BRIGHTEST * self.finish(pooled).astype(np.float32)
        else:
            pooled = np.rint(BRIGHTEST * self.finish(np.arange(BRIGHTEST + 1))).astype(np.uint8)[
                pooled
            ]
        return (Scale(pooled, 2, (corner[0] + 1, corner[1] + 1)),)

    def responses(self, scale: Scale) -> list[Scale]:
        """S2, in any measure that is greater for a better match."""
        spare = [(0, -side % 2) for side in scale.maps.shape[:2]]
        maps = match(self.layer, np.pad(scale.maps, [*spare, (0, 0)], "edge")[None])[0]
        x, y = (edge + scale.stride / 2 for edge in scale.first)
        return [Scale(maps.astype(np.float32), 2 * scale.stride, (x, y))]

    def finish(self, pooled: NDArray[Any]) -> NDArray[Any]:
        features: NDArray[Any] = np.exp(
            (pooled.clip(min=0) / np.float32(BRIGHTEST) - 1) / self.width
        )
        return features


@dataclass(frozen=True)
class Dictionary:
    """Serre's S2: the distance from each patch of C1 to prototypes, in a layer for each size."""

    layers: tuple[Layer, ...]
    orientations: tuple[int | None, ...]
    """For each layer, the one orientation that it is matched on, as in the thesis; or None."""

    @property
    def reach(self) -> int:
        """In cells of C1."""
        return max(layer.size for layer in self.layers) // 2 + 1

    @property
    def operations(self) -> float:
        return sum(2.0 * layer.prototypes.size for layer in self.layers)

    @property
    def cells(self) -> int:
        return sum(layer.cells for layer in self.layers)

    def responses(self, scale: Scale) -> list[Scale]:
        """S2 as negative squared distances, so that C cells can take the maximum."""
        found = []
        for layer, orientation in zip(self.layers, self.orientations, strict=True):
            maps = match(layer, one_orientation(scale.maps, orientation)[None])[0]
            x, y = (edge + scale.stride / 2 * (1 - layer.size % 2) for edge in scale.first)
            found.append(replace(scale, maps=maps, first=(x, y)))
        return found

    def finish(self, pooled: NDArray[Any]) -> NDArray[Any]:
        distances: NDArray[Any] = np.sqrt((-pooled).clip(min=0))
        return distances


def _greys(filters: NDArray[Any]) -> Bytes:
    """From (size, size, cells) to (cells, size, size, 3), each at full contrast."""
    stretched = filters / np.abs(filters).max(axis=(0, 1)).clip(min=1e-9)
    rgb = np.moveaxis(stretched, 2, 0)[..., None].repeat(3, axis=3)
    return np.asarray(np.rint(127.5 * (1 + rgb)), np.uint8)


def one_orientation(c1: NDArray[Any], orientation: int | None) -> NDArray[Any]:
    return c1 if orientation is None else c1 * (np.arange(ORIENTATIONS) == orientation)


V1: TypeAlias = GaborBank | Column
V2: TypeAlias = Dictionary | Column


def global_c2(v2: V2, c1: Scales) -> Floats:
    """Each prototype's best match at any position and scale."""
    best, nowhere = np.full((1, 1, v2.cells), -np.inf, np.float32), np.zeros(1, np.int64)
    for scale in c1:
        first = 0
        for s2 in v2.responses(scale):
            raise_to(best, first, s2.maps, *(nowhere.repeat(n) for n in s2.maps.shape[:2]))
            first += s2.maps.shape[2]
    return v2.finish(best[0, 0]).astype(np.float64)
