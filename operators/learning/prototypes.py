"""Prototypes that need no labels. Patches and prototypes are rows of flattened (y, x, channel)."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from foveate.operators.learning.recipe import LayerPlan

Rows: TypeAlias = NDArray[np.float32]

WHITENING_FLOOR = 0.3
"""Directions with less than this share of the mean variance are noise, and are not amplified."""
HEBBIAN_BATCH = 1000
HEBBIAN_RATE = 0.5


def unit(rows: Rows) -> Rows:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(lengths, 1e-8), np.float32)


def sample_patches(maps: NDArray[Any], size: int, count: int, rng: np.random.Generator) -> Rows:
    windows = sliding_window_view(maps, (size, size), axis=(1, 2))
    chosen = rng.integers(windows.shape[:3], size=(count, 3))
    return np.asarray(windows[tuple(chosen.T)].transpose(0, 2, 3, 1).reshape(count, -1), np.float32)


def hebbian_update(
    prototypes: Rows, patches: Rows, rate: float, winners: NDArray[np.int64] | None = None
) -> Rows:
    """One step of winner-take-all learning: Δw = rate·s·(x - s·w), for the winner alone.

    A cell's changes are averaged over the batch, in proportion to s², and it is renormalised.
    """
    responses = patches @ prototypes.T
    winners = responses.argmax(axis=1) if winners is None else winners
    won = np.where(winners[:, None] == np.arange(len(prototypes)), responses, 0)
    drive = (won**2).sum(axis=0)[:, None]
    change = won.T @ patches - drive * prototypes
    return unit(prototypes + rate * change / np.maximum(drive, 1e-8))


def random(patches: Rows, plan: LayerPlan, rng: np.random.Generator) -> Rows:
    return unit(rng.standard_normal((plan.cells, patches.shape[1]), np.float32))


def imprinted(patches: Rows, plan: LayerPlan, rng: np.random.Generator) -> Rows:
    chosen = patches[rng.integers(len(patches), size=plan.cells)]
    return chosen if plan.response == "distance" else unit(chosen)


def hebbian(patches: Rows, plan: LayerPlan, rng: np.random.Generator) -> Rows:
    """Imprint, then learn. Whitening first keeps plain brightness from winning every patch."""
    centred = patches - patches.mean(axis=0)
    energy = (centred**2).sum(axis=1, keepdims=True)
    centred /= np.sqrt(energy + energy.mean() / 4 + 1e-8)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    gains = (variances.clip(min=0) + WHITENING_FLOOR * variances.mean() + 1e-8) ** -0.5
    whitening = directions * gains @ directions.T
    white = centred @ whitening
    prototypes = imprinted(white, plan, rng)
    for start in range(0, len(white), HEBBIAN_BATCH):
        prototypes = hebbian_update(prototypes, white[start : start + HEBBIAN_BATCH], HEBBIAN_RATE)
    return unit(prototypes @ whitening)


def gabor(patches: Rows, plan: LayerPlan, rng: np.random.Generator) -> Rows:
    """Serre's filters on the first channel, at evenly spread orientations, in two phases."""
    wavelength, aspect = plan.size / 2, 0.3
    y, x = np.indices((plan.size, plan.size)).reshape(2, -1) - (plan.size - 1) / 2
    cells = np.arange(plan.cells)[:, None]
    angles, phases = cells // 2 * 2 * np.pi / plan.cells, cells % 2 * np.pi / 2
    across, along = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    envelope = np.exp(-(across**2 + (aspect * along) ** 2) / (2 * (0.8 * wavelength) ** 2))
    filters = envelope * np.cos(2 * np.pi * across / wavelength + phases)
    filters *= np.hypot(x, y) <= plan.size / 2
    prototypes = np.zeros((plan.cells, patches.shape[1]), np.float32)
    prototypes[:, :: patches.shape[1] // plan.size**2] = filters - filters.mean(1, keepdims=True)
    return unit(prototypes)


STARTS: dict[str, Callable[[Rows, LayerPlan, np.random.Generator], Rows]] = {
    start.__name__: start for start in (random, imprinted, hebbian, gabor)
}
