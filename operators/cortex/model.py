"""A trained model: two hierarchies of cells, and what they need to know about their objects."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil, prod
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.calibration import Calibration
from foveate.operators.cortex.classic.crops import GlobalPass
from foveate.operators.cortex.classic.windows import Windows
from foveate.operators.cortex.imprints import Imprints
from foveate.operators.detections import Floats, sizes
from foveate.operators.imagery import Imagery
from foveate.operators.kernels.cells import Layer
from foveate.operators.kernels.match import Region, match
from foveate.operators.kernels.retina import equalise
from foveate.operators.picture import COLOUR_PLANES, Bytes
from foveate.stream.protocols import Allocator, InputError, Version

Distances: TypeAlias = Bytes | None
"""As a `Band` has them."""

SIZE_TOLERANCE = 0.72
"""The deviation, in the logarithm of size, by which objects may differ from those in training."""


@dataclass(frozen=True)
class Hierarchy:
    """V1, V2, the classifier's layers, and last a readout of heat and boxes (see `heat`)."""

    layers: tuple[Layer, ...]
    subcells: int
    """The readout answers for this many points across each of its cells."""

    @cached_property
    def cell(self) -> int:
        """Input pixels to one cell of the readout."""
        return prod(layer.shrink for layer in self.layers)

    @cached_property
    def reach(self) -> int:
        """How many input pixels beyond its own a cell of the readout can see."""
        reach, spacing = 0, 1
        for layer in self.layers:
            reach += (layer.size - layer.stride + 1) // 2 * spacing
            spacing *= layer.shrink
        return reach

    @property
    def operations(self) -> float:
        """Multiplications and additions for each input pixel."""
        total, spacing = 0.0, 1
        for layer in self.layers:
            total += 2 * layer.prototypes.size / (spacing * layer.stride) ** 2
            spacing *= layer.shrink
        return total

    @property
    def cells(self) -> list[int]:
        return [layer.cells for layer in self.layers[:-1]]

    def see(
        self, planes: Bytes, corner: object, size: object, allocate: Allocator = np.empty
    ) -> Bytes:
        return equalise(planes, allocate)

    def v1(self, maps: Bytes, allocate: Allocator = np.empty, distances: Distances = None) -> Bytes:
        return self._run(range(1), maps, allocate, distances)

    def v2(self, maps: Bytes, allocate: Allocator = np.empty, distances: Distances = None) -> Bytes:
        return self._run(range(1, 2), maps, allocate, distances)

    def classify(
        self, maps: Bytes, allocate: Allocator = np.empty, distances: Distances = None
    ) -> Any:
        return self._run(range(2, len(self.layers)), maps, allocate, distances)

    def _run(
        self, indices: range, maps: Bytes, allocate: Allocator, distances: Distances
    ) -> NDArray[Any]:
        for index in indices:
            region = None if distances is None else Region(distances, self._margins[index])
            maps = match(self.layers[index], maps, allocate, region=region)
        return maps

    @cached_property
    def _margins(self) -> list[int]:
        """How many cells from a sought one each layer is needed: by those above it, and to vote."""
        below = (Hierarchy(self.layers[: index + 1], 1) for index in range(len(self.layers)))
        return [ceil((self.reach - each.reach) / self.cell + 1) for each in below]


def run_layers(
    layers: tuple[Layer, ...], maps: Bytes, allocate: Allocator = np.empty
) -> NDArray[Any]:
    for layer in layers:
        maps = match(layer, maps, allocate)
    return maps


@dataclass(frozen=True)
class Fovea:
    """How the second pass frames an object: in a square crop, whatever its size in the scene."""

    crop: int
    """The crop's side in pixels."""
    object_size: float
    """The object's side in the crop."""
    squaring: float
    """From 0, which keeps the object's proportions, to 1, which stretches it to a square."""

    def steps(self, extents: Floats) -> Floats:
        """Scene pixels to a crop pixel, across and down, for objects of these (width, height)."""
        size = np.sqrt(extents.prod(axis=-1, keepdims=True))
        steps: Floats = size * (extents / size) ** self.squaring / self.object_size
        return steps


@dataclass(frozen=True)
class Linear:
    """A logistic regression as scikit-learn fitted it, so that inference needs only the numbers."""

    weights: Floats
    intercept: float

    def __call__(self, features: Floats) -> Floats:
        # Not a matrix product, whose rounding would depend on how many rows there are.
        logits: Floats = (features * self.weights).sum(axis=1) + self.intercept
        return logits


@dataclass(frozen=True)
class SecondPass:
    hierarchy: Hierarchy
    fovea: Fovea
    judge: Linear
    """Scores a crop's global C2."""
    calibration: Calibration = Calibration()

    @property
    def cells(self) -> list[int]:
        return self.hierarchy.cells


@dataclass(frozen=True)
class Estimate:
    """Precision and recall at the default threshold, on labels that training had not yet seen."""

    precision: float
    recall: float
    objects: int


@dataclass(frozen=True)
class Model:
    names: tuple[str, ...]
    planes: int
    """1 for grey, 3 for colour, more with further bands."""
    overhead: bool
    step: float
    """Scene pixels to a pixel of the finest scale band. Each further band doubles it."""
    bands: int
    """With none, the model classifies whole pictures, by its second pass alone."""
    sizes: Floats
    """(classes, quantiles): how large each class's objects were in training, in scene pixels."""
    first: Hierarchy | Windows
    second: SecondPass | GlobalPass
    threshold: float
    version: Version
    recipe: str
    estimate: Estimate | None = None
    first_calibration: Calibration = Calibration()
    """For what gets no second pass, so that one threshold serves both."""
    imagery: Imagery = field(default_factory=Imagery)
    imprints: Imprints | None = None

    @property
    def tuned_first(self) -> Hierarchy:
        if not isinstance(self.first, Hierarchy):
            raise InputError(f"this needs a tuned first pass, which recipe {self.recipe} has not")
        return self.first

    @property
    def tuned_second(self) -> SecondPass:
        assert isinstance(self.second, SecondPass)
        return self.second

    @property
    def hierarchies(self) -> list[Hierarchy]:
        """Those of the passes that are tuned. A tuned second pass follows a tuned first."""
        both = self.first, getattr(self.second, "hierarchy", None)
        return [each for each in both if isinstance(each, Hierarchy)]

    def with_hierarchies(self, first: Hierarchy, second: Hierarchy | None = None) -> Self:
        later = replace(self.tuned_second, hierarchy=second) if second else self.second
        return replace(self, first=first, second=later)

    @property
    def object_size(self) -> float:
        """The median side, in pixels, of the smallest class."""
        return float(np.median(self.sizes, axis=1).min())

    @property
    def size_of_points(self) -> float | str:
        """The side that an object gets if it is marked by a point: in metres, if they are known."""
        resolution = self.imagery.resolution
        return f"{self.object_size * resolution}m" if resolution else self.object_size

    @property
    def coarsest_step(self) -> float:
        return self.step * 2.0 ** (self.bands - 1)

    def require_planes(self, planes: int, source: str) -> None:
        """Grey and colour stand in for each other, but further bands cannot be made up."""
        if self.planes not in (1, COLOUR_PLANES) and planes != self.planes:
            raise InputError(f"{source}: has {planes} bands, but the model needs {self.planes}")

    def size_prior(self, boxes: Floats, classes: NDArray[np.int64]) -> Floats:
        """Evidence against boxes of sizes that their class was not seen at: 0 or less."""
        surprise = np.log(sizes(boxes)[:, None] / self.sizes[classes]) / SIZE_TOLERANCE
        prior: Floats = np.logaddexp.reduce(-(surprise**2) / 2, axis=1) - np.log(surprise.shape[1])
        return prior

    def prototype_pictures(self) -> Bytes:
        """V1's prototypes as (cells, size, size, 3) RGB, each stretched to full contrast."""
        if isinstance(self.first, Windows):
            return self.first.area1.pictures()
        contrast, brightness, cb, cr = np.moveaxis(self.first.layers[0].prototypes, 2, 0)[:4] / 127
        luma = contrast + brightness / 2
        if self.planes == 1:
            cb = cr = np.zeros_like(luma)
        rgb = np.stack([luma + cr, luma - cb / 4 - cr / 2, luma + cb], axis=-1).swapaxes(1, 2)
        rgb = rgb.swapaxes(0, 1)
        peak = np.abs(rgb).max(axis=(1, 2, 3), keepdims=True).clip(min=1 / 127)
        pictures: Bytes = np.rint(127.5 * (1 + rgb / peak)).astype(np.uint8)
        return pictures
