"""What cells learn without labels: prototypes by Hebb's rule, and a gain and a threshold."""

from dataclasses import replace
from typing import Any

import numpy as np

from foveate.operators.kernels.cells import Layer
from foveate.operators.kernels.match import match
from foveate.operators.learning.prototypes import hebbian_update, sample_patches, unit
from foveate.operators.learning.rounding import round_each
from foveate.operators.picture import Bytes

PATCHES, PATCHES_AT_ONCE = 8000, 1000
HEBBIAN_RATE = 0.005
"""Gentle, since the layers above have learned what these prototypes mean."""
WIDEST_GAIN = 4.0


def standing(layer: Layer, maps: Bytes) -> tuple[Any, Any]:
    """The mean and deviation of each cell's output on `maps`, before it is cut to 0..127."""
    outputs = match(replace(layer, readout=True), maps).reshape(-1, layer.cells)
    return outputs.mean(axis=0, dtype=float), outputs.std(axis=0, dtype=float) + 1e-6


def attune(
    layers: tuple[Layer, ...], like: tuple[Layer, ...], before: Bytes, now: Bytes
) -> tuple[Layer, ...]:
    """Set gains and thresholds so that `layers` answer to `now` as `like` did to `before`."""
    attuned = []
    for layer, original in zip(layers, like, strict=True):
        (wanted_mean, wanted_deviation), (mean, deviation) = (
            standing(original, before),
            standing(layer, now),
        )
        factor = (wanted_deviation / deviation).clip(1 / WIDEST_GAIN, WIDEST_GAIN)
        gain, bias = np.array(
            [layer.gain * factor, (layer.bias - mean) * factor + wanted_mean], "f4"
        )
        attuned.append(replace(layer, gain=gain, bias=bias))
        before, now = match(original, before), match(attuned[-1], now)
    return tuple(attuned)


def hebb(layer: Layer, maps: Bytes, rng: np.random.Generator) -> Layer:
    """Let each patch of `maps` draw the cell that it excites most. Recruit those that never win.

    Cells compete by their standardised responses, or plain brightness would win every patch.
    """
    patches = sample_patches(maps, layer.size, PATCHES, rng)
    patches = unit(patches - patches.mean(axis=0))
    whole = layer.prototypes.reshape(-1, layer.cells).T.astype(np.float32)
    prototypes, wins = unit(whole), np.zeros(layer.cells, np.int64)
    for some in np.split(patches, PATCHES // PATCHES_AT_ONCE):
        responses = some @ prototypes.T
        winners = (responses / (responses.std(axis=0) + 1e-8)).argmax(axis=1)
        wins += np.bincount(winners, minlength=layer.cells)
        prototypes = hebbian_update(prototypes, some, HEBBIAN_RATE, winners)
    idle = np.flatnonzero(wins == 0)
    prototypes[idle] = patches[np.argsort((patches @ prototypes.T).max(axis=1))[: len(idle)]]
    rounded, steps = round_each(prototypes.T)
    gain = layer.gain * steps * np.linalg.norm(whole, axis=1).clip(min=1)
    return replace(layer, prototypes=rounded.reshape(layer.prototypes.shape), gain=gain)
