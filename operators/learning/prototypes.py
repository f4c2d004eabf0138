"""Prototypes that need no labels. Patches and prototypes are rows of flattened (y, x, channel)."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from foveate.operators.detections import Floats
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


def gabor_filter(
    size: int, angle: float, wavelength: float, phase: float = 0, aspect: float = 0.3
) -> Floats:
    """Cut to a circle, then made zero-mean and of unit length."""
    y, x = np.indices((size, size)) - (size - 1) / 2
    across, along = x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)
    envelope = np.exp(-(across**2 + (aspect * along) ** 2) / (2 * (0.8 * wavelength) ** 2))
    wave = envelope * np.cos(2 * np.pi * across / wavelength + phase) * (np.hypot(x, y) <= size / 2)
    balanced: Floats = (wave - wave.mean()) / max(np.linalg.norm(wave - wave.mean()), 1e-8)
    return balanced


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
    prototypes = np.zeros((plan.cells, patches.shape[1]), np.float32)
    for cell, prototype in enumerate(prototypes):
        angle, phase = cell // 2 * 2 * np.pi / plan.cells, cell % 2 * np.pi / 2
        wave = gabor_filter(plan.size, angle, plan.size / 2, phase)
        prototype[:: len(prototype) // plan.size**2] = wave.ravel()
    return prototypes


STARTS: dict[str, Callable[[Rows, LayerPlan, np.random.Generator], Rows]] = {
    start.__name__: start for start in (random, imprinted, hebbian, gabor)
}
