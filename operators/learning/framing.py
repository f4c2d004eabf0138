"""Which parts of the examples training looks at, and how large and which way up it sees them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.model import Fovea
from foveate.operators.detections import Floats, centres, extents
from foveate.operators.learning.recipe import Augmentation

TILT = 0.04
STRETCH = 0.06
"""Deviations of the angle, in radians, and of the logarithm of the proportions."""
BAND_SIZES = (38.0, 56.0)
"""Somewhere in this range of sizes, an object becomes the next band's to find."""
OFF_CENTRE = 0.3
BOX_SHIFT, BOX_ZOOM = 0.1, 0.2
"""How wrong the second pass expects the first pass's boxes to be."""


class Spots(NamedTuple):
    """Boxes in the examples."""

    examples: NDArray[np.int64]
    boxes: Floats


class Views(NamedTuple):
    """Crops of the examples: a point p appears at `matrices @ (p - centres)` from the middle."""

    examples: NDArray[np.int64]
    centres: Floats
    matrices: Floats
    askew: NDArray[np.bool_]


def turned_extents(matrices: Floats, extent: Floats) -> Floats:
    """The extents of ellipses after a linear map: exact for quarter turns, else a fair guess."""
    turned: Floats = np.sqrt((matrices**2 @ extent[..., None] ** 2)[..., 0])
    return turned


def _poses(
    count: int, overhead: bool, augmentation: Augmentation, rng: np.random.Generator
) -> tuple[Floats, NDArray[np.bool_]]:
    askew = overhead & (rng.random(count) < augmentation.turned)
    quarters = np.where(askew, rng.uniform(0, 4, count), rng.integers(4, size=count) * overhead)
    angles = quarters * np.pi / 2 + rng.normal(0, TILT, count)
    cos, sin = np.cos(angles), np.sin(angles)
    across = rng.choice([-1, 1], count) * np.exp(rng.normal(0, STRETCH, count))
    return np.stack([across * cos, -across * sin, sin, cos], axis=1).reshape(-1, 2, 2), askew


@dataclass(frozen=True)
class BandFraming:
    """As the first pass meets things: anywhere in the crop, at any size that a band may show."""

    step: float
    crop: int
    overhead: bool
    augmentation: Augmentation

    def __call__(self, spots: Spots, rng: np.random.Generator) -> Views:
        count = len(spots.boxes)
        poses, askew = _poses(count, self.overhead, self.augmentation, rng)
        zoom = self.augmentation.zoom ** rng.uniform(-1, 1, count) / self.step
        size = np.sqrt(extents(spots.boxes).prod(axis=1)) * zoom
        zoom /= 2 ** np.ceil(np.log2(size / rng.uniform(*BAND_SIZES, count))).clip(min=0)
        shifts = rng.uniform(-OFF_CENTRE, OFF_CENTRE, (count, 2)) * self.crop / zoom[:, None]
        return Views(
            spots.examples, centres(spots.boxes) + shifts, poses * zoom[:, None, None], askew
        )


@dataclass(frozen=True)
class FovealFraming:
    """As the second pass meets things: near the middle, and near one size."""

    fovea: Fovea
    overhead: bool
    augmentation: Augmentation

    def __call__(self, spots: Spots, rng: np.random.Generator) -> Views:
        count = len(spots.boxes)
        poses, askew = _poses(count, self.overhead, self.augmentation, rng)
        extent = extents(spots.boxes)
        error = rng.normal(0, BOX_ZOOM, (count, 1)) + rng.normal(0, BOX_ZOOM / 2, (count, 2))
        steps = self.fovea.steps(turned_extents(poses, extent) * np.exp(error))
        shifts = rng.normal(0, BOX_SHIFT, (count, 2)) * extent
        return Views(spots.examples, centres(spots.boxes) + shifts, poses / steps[..., None], askew)
