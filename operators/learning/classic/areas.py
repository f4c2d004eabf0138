"""The papers' V1 and V2, made without labels: from a formula, by imprinting, or by Hebb's rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.classic.areas import (
    C1_STEP,
    ORIENTATIONS,
    V1,
    V2,
    Column,
    Dictionary,
    GaborBank,
    Scales,
    one_orientation,
)
from foveate.operators.kernels.cells import BRIGHTEST, CHANNEL_GROUP, Layer
from foveate.operators.kernels.retina import ZERO
from foveate.operators.learning.classic.plans import (
    ColumnPlan,
    DictionaryPlan,
    GaborPlan,
    Precision,
)
from foveate.operators.learning.prototypes import (
    Rows,
    gabor_filter,
    hebbian_update,
    sample_patches,
    unit,
)
from foveate.operators.learning.rounding import round_balanced
from foveate.operators.picture import Bytes
from foveate.stream.protocols import InputError

ANGLES = np.radians([90, -45, 0, 45]).tolist()
HEBBIAN_BATCH, HEBBIAN_RATE = 2000, 0.3
FLAT = 1.0
"""The variance below which a patch has nothing to teach."""


def make_v1(
    plan: GaborPlan | ColumnPlan,
    lumas: Sequence[Bytes],
    precision: Precision,
    rng: np.random.Generator,
) -> V1:
    if isinstance(plan, GaborPlan):
        return _gabor_bank(plan, precision)
    blank = _column(np.ones((plan.cells, plan.size**2), np.float32), plan, precision, CHANNEL_GROUP)
    if plan.start == "gabor":
        kinds = np.array([(w, p) for w in (0.5, 0.7, 1, 1.4) for p in np.arange(4) * np.pi / 2])
        turns = -(-plan.cells // len(kinds))
        filters = [
            gabor_filter(plan.size, np.pi * t / turns, w * plan.size, p)
            for w, p in kinds
            for t in range(turns)
        ]
        prototypes = np.array(filters[: plan.cells], "f4").reshape(plan.cells, -1)
    else:
        prototypes = learn_cells(plan, [blank.see(luma)[..., :1] for luma in lumas], rng)
    return _column(prototypes, plan, precision, CHANNEL_GROUP)


def make_v2(
    plan: DictionaryPlan | ColumnPlan, seen: Sequence[Scales], rng: np.random.Generator
) -> V2:
    """From the C1 of some pictures of the objects."""
    maps = [scale.maps for scales in seen for scale in scales]
    precision: Precision = "float32" if maps[0].dtype == np.float32 else "int8"
    if isinstance(plan, ColumnPlan):
        return _column(learn_cells(plan, maps, rng), plan, precision, 1)
    if maps[0].shape[2] != ORIENTATIONS:
        raise InputError("a dictionary in V2 needs Gabor bands in V1")
    layers, orientations = [], []
    counts = np.diff(np.linspace(0, plan.prototypes, len(plan.sizes) + 1).round().astype(int))
    for size, count in zip(plan.sizes, counts.tolist(), strict=True):
        patches = np.array([_imprint(maps, size, rng) for _ in range(count)])
        for orientation in (
            (range(ORIENTATIONS) if plan.per_orientation else [None]) if count else ()
        ):
            layers.append(_distance_layer(one_orientation(patches, orientation)))
            orientations.append(orientation)
    return Dictionary(tuple(layers), tuple(orientations))


def unit_patches(
    maps: Sequence[NDArray[Any]], size: int, count: int, rng: np.random.Generator
) -> Rows:
    """Zero-mean and of unit length, in random order, leaving out those that are flat."""
    large = [
        np.pad(m, [(0, max(0, size - n)) for n in m.shape[:2]] + [(0, 0)], "edge") for m in maps
    ]
    patches = np.concatenate(
        [sample_patches(m[None], size, -(-count // len(large)), rng) for m in large]
    )
    patches -= patches.mean(axis=1, keepdims=True)
    lively = patches[(patches**2).mean(axis=1) > FLAT]
    return rng.permutation(unit(lively if len(lively) else patches))


def learn_cells(plan: ColumnPlan, maps: Sequence[NDArray[Any]], rng: np.random.Generator) -> Rows:
    """Imprint, and then for `hebbian` let the winner alone learn from each patch."""
    if plan.start == "gabor":
        raise InputError("only V1 can start from Gabor filters")
    count = plan.patches if plan.start == "hebbian" else 4 * plan.cells
    patches = unit_patches(maps, plan.size, count, rng)
    prototypes = patches[np.arange(plan.cells) % len(patches)]
    for start in range(0, len(patches), HEBBIAN_BATCH) if plan.start == "hebbian" else ():
        prototypes = hebbian_update(
            prototypes, patches[start : start + HEBBIAN_BATCH], HEBBIAN_RATE
        )
    return prototypes


def relearned(
    column: Column, plan: ColumnPlan, maps: Sequence[NDArray[Any]], rng: np.random.Generator
) -> Column:
    """After Hebb's rule on further maps, with the cells that never won there imprinted anew."""
    layer = column.layer
    copies = CHANNEL_GROUP if layer.zero else 1
    patches = unit_patches(
        [each[..., ::copies] for each in maps], plan.size, 4 * HEBBIAN_BATCH, rng
    )
    prototypes = unit(
        layer.prototypes[:, :, ::copies].reshape(-1, layer.cells).T.astype(np.float32)
    )
    idle = np.setdiff1d(np.arange(layer.cells), (patches @ prototypes.T).argmax(axis=1))
    prototypes[idle] = patches[np.arange(len(idle)) % len(patches)]
    prototypes = hebbian_update(prototypes, patches, HEBBIAN_RATE)
    return _column(prototypes, plan, "float32" if layer.floats else "int8", copies)


def _layer(prototypes: Any, precision: Precision, scale: float = 1, **settings: Any) -> Layer:
    """Of zero-mean prototypes, (size, size, channels, cells), which rounding leaves zero-mean."""
    steps = np.ones(prototypes.shape[-1])
    if precision == "int8":
        rounded, steps = round_balanced(prototypes.reshape(-1, len(steps)))
        prototypes = rounded.reshape(prototypes.shape)
    else:
        prototypes = np.ascontiguousarray(prototypes, np.float32)
        settings["readout"] = True
    bias = np.full(len(steps), 0 if settings.get("readout") else 0.5, np.float32)
    return Layer(prototypes, np.asarray(steps * scale, np.float32), bias, **settings)


def _gabor_bank(plan: GaborPlan, precision: Precision) -> GaborBank:
    layers, sizes = [], []
    for band in range(plan.bands):
        pair = plan.smallest + 4 * band, plan.smallest + 4 * band + 2
        blocks = 2 * -(-(pair[1] // 2) // 2) + 1
        filters = np.zeros((2 * blocks, 2 * blocks, 2, 2, 2, ORIENTATIONS))
        for y, x, which, angle in np.ndindex(filters.shape[2:]):
            size = pair[which]
            wavelength = 2 * size / (4 - 0.05 * (2 * band + which))
            top, left = (blocks - 1 + shift - size // 2 for shift in (y, x))
            filters[top : top + size, left : left + size, y, x, which, angle] = gabor_filter(
                size, ANGLES[angle], wavelength
            )
        prototypes = filters.reshape(blocks, 2, blocks, 2, -1).swapaxes(1, 2)
        layers.append(
            _layer(prototypes.reshape(blocks, blocks, CHANNEL_GROUP, -1), precision, readout=True)
        )
        sizes.append(pair)
    strides = tuple(range(plan.stride, plan.stride + plan.bands))
    return GaborBank(tuple(layers), tuple(sizes), strides, plan.edges == "mirrored")


def _column(prototypes: Rows, plan: ColumnPlan, precision: Precision, copies: int) -> Column:
    """V1 has so many `copies` of its one channel."""
    weights = prototypes.T.reshape(plan.size, plan.size, -1, plan.cells).repeat(copies, axis=2)
    settings = {
        "response": "centred",
        "pool": 2,
        "softness": plan.softness**2 * weights[..., 0].size,
    }
    layer = _layer(
        weights / np.sqrt(copies), precision, BRIGHTEST, zero=ZERO * (copies > 1), **settings
    )
    return Column(layer, plan.width)


def _imprint(maps: Sequence[NDArray[Any]], size: int, rng: np.random.Generator) -> NDArray[Any]:
    roomy = [each for each in maps if min(each.shape[:2]) >= size]
    chosen = (roomy or maps)[int(rng.integers(len(roomy or maps)))]
    chosen = np.pad(chosen, [(0, max(0, size - side)) for side in chosen.shape[:2]] + [(0, 0)])
    y, x = rng.integers(np.subtract(chosen.shape[:2], size - 1))
    return chosen[y : y + size, x : x + size]


def _distance_layer(patches: NDArray[Any]) -> Layer:
    floats = patches.dtype == np.float32
    scale = 1.0 if floats else C1_STEP**2
    prototypes = np.moveaxis(patches, 0, -1).astype(np.float32 if floats else np.int8, "C")
    lengths = (patches.astype(np.float64) ** 2).sum(axis=(1, 2, 3))
    gain, bias = np.array([np.full(len(patches), scale), -lengths * scale], "f4")
    return Layer(prototypes, gain, bias, "distance", readout=True)
