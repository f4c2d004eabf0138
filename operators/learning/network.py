"""A hierarchy in floating point, for JAX to differentiate, and its quantisation to int8 layers."""

from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from foveate.operators.cortex.model import Hierarchy
from foveate.operators.kernels import retina
from foveate.operators.kernels.cells import BRIGHTEST, Layer, padding
from foveate.operators.kernels.readout import BOX_VALUES
from foveate.operators.learning.prototypes import STARTS, sample_patches, unit
from foveate.operators.learning.recipe import HierarchyPlan, LayerPlan
from foveate.operators.learning.rounding import round_each, round_to
from foveate.operators.picture import Bytes

CEILING = 6.0
"""Activations are clipped here while tuning, so that 7 bits hold them with no calibration."""
ACTIVATION_STEP = CEILING / BRIGHTEST
SOFTNESS = 0.1
"""Added to a patch's mean square before dividing by its root, so that flat patches stay quiet."""
VARIANCE_FLOOR = 1e-5
BACKGROUND_HEAT = -4.0
PATCHES_TO_START = 20_000


class Cells(NamedTuple):
    prototypes: Any
    """(size · size · channels, cells)"""
    gain: Any
    bias: Any


class Moments(NamedTuple):
    """Each cell's pooled response over a batch, by which it is standardised."""

    mean: Any
    variance: Any


Weights: TypeAlias = list[Cells]
"""One for each planned layer, then the readout, which has no gain of its own."""


def start(plan: HierarchyPlan, classes: int, crops: Bytes, rng: np.random.Generator) -> Weights:
    """Set each layer's prototypes from what the layers below make of `crops`, without labels."""
    weights: Weights = []
    channels = crops.shape[-1]
    for layer in plan.layers:
        patches = np.empty((0, layer.size**2 * channels), np.float32)
        if layer.start in ("hebbian", "imprinted"):
            below = _activations_jit(plan.layers[: len(weights)], weights, crops)[0]
            patches = sample_patches(np.asarray(below), layer.size, PATCHES_TO_START, rng)
        ones = np.ones(layer.cells, np.float32)
        weights.append(Cells(STARTS[layer.start](patches, layer, rng).T, ones, 0 * ones))
        channels = layer.cells
    bias = np.tile(
        np.array([BACKGROUND_HEAT] * classes + [0] * BOX_VALUES, np.float32), plan.subcells**2
    )
    return [*weights, Cells(np.zeros((channels, len(bias)), np.float32), None, bias)]


def activations(
    layers: tuple[LayerPlan, ...],
    weights: Weights,
    crops: Any,
    moments: list[Moments] | None = None,
) -> tuple[Array, list[Moments]]:
    """The last layer's output for retina `crops`. Without `moments`, the batch gives its own."""
    maps = (crops.astype(jnp.float32) - retina.ZERO) / retina.UNIT
    used = []
    for index, (layer, cells) in enumerate(zip(layers, weights, strict=False)):
        pooled = _respond(layer, cells.prototypes, maps)
        if moments is None:
            flat = pooled.reshape(-1, layer.cells)
            used.append(Moments(flat.mean(axis=0), flat.var(axis=0)))
        else:
            used.append(moments[index])
        gain = cells.gain * lax.rsqrt(used[-1].variance + VARIANCE_FLOOR)
        maps = jax.nn.relu6((pooled - used[-1].mean) * gain + cells.bias)
    return maps, used


_activations_jit = jax.jit(activations, static_argnums=0)


def _respond(layer: LayerPlan, prototypes: Array, maps: Array) -> Array:
    margins, strides = [padding(layer.size, layer.stride)] * 2, (layer.stride,) * 2
    response = lax.conv_general_dilated(
        maps,
        (prototypes if layer.tuned else lax.stop_gradient(prototypes)).reshape(
            layer.size, layer.size, -1, layer.cells
        ),
        strides,
        margins,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    if layer.response != "linear":
        squares = jnp.pad((maps**2).sum(axis=-1), [(0, 0), *margins])
        energy = lax.reduce_window(
            squares, 0.0, lax.add, (1, layer.size, layer.size), (1, *strides), "VALID"
        )[..., None]
        if layer.response == "distance":
            response = 2 * response - energy
        else:
            response *= lax.rsqrt(energy / len(prototypes) + SOFTNESS)
        if layer.response == "absolute":
            response = jnp.abs(response)
    return _pool(response) if layer.pool == 2 else response


@jax.custom_vjp
def _pool(maps: Array) -> Array:
    """2x2 maxima. XLA's own gradient for them takes longer than the layer's convolution."""
    upper = jnp.maximum(maps[:, ::2, ::2], maps[:, ::2, 1::2])
    return jnp.maximum(upper, jnp.maximum(maps[:, 1::2, ::2], maps[:, 1::2, 1::2]))


def _pool_forward(maps: Array) -> tuple[Array, tuple[Array, Array]]:
    pooled = _pool(maps)
    return pooled, (maps, pooled)


def _pool_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array]:
    maps, pooled = saved
    count, rows, columns, cells = pooled.shape
    winners = maps.reshape(count, rows, 2, columns, 2, cells) == pooled[:, :, None, :, None]
    return (jnp.where(winners, gradient[:, :, None, :, None], 0).reshape(maps.shape),)


_pool.defvjp(_pool_forward, _pool_backward)


def quantise(plan: HierarchyPlan, weights: Weights, moments: list[Moments]) -> Hierarchy:
    """Fold the moments and every scale factor into each cell's gain and bias."""
    weights, moments = jax.tree.map(np.asarray, (weights, moments))
    layers = []
    step, zero = 1 / retina.UNIT, retina.ZERO
    for layer, cells, (mean, variance) in zip(plan.layers, weights, moments, strict=False):
        count = len(cells.prototypes)
        if layer.response == "distance":
            prototypes, scale = round_to(cells.prototypes, step), step**2
        else:
            prototypes, scale = round_each(cells.prototypes)
            scale *= step if layer.response == "linear" else np.sqrt(count)
        gain = cells.gain / np.sqrt(variance + VARIANCE_FLOOR)
        layers.append(
            Layer(
                prototypes.reshape(layer.size, layer.size, -1, layer.cells),
                np.asarray(gain * scale / ACTIVATION_STEP, np.float32),
                # The kernel rounds down.
                np.asarray((cells.bias - mean * gain) / ACTIVATION_STEP + 0.5, np.float32),
                layer.response,
                layer.stride,
                layer.pool,
                zero,
                SOFTNESS * count / step**2,
            )
        )
        step, zero = ACTIVATION_STEP, 0
    prototypes, scale = round_each(weights[-1].prototypes)
    readout = Layer(prototypes[None, None], scale * step, weights[-1].bias, readout=True)
    return Hierarchy((*layers, readout), plan.subcells)


def restore(hierarchy: Hierarchy, standings: list[tuple[Any, Any]]) -> Weights:
    """Undo `quantise`, given the mean and deviation of each cell's output on training crops."""
    *layers, readout = hierarchy.layers
    weights, step = [], 1 / retina.UNIT
    for layer, (mean, deviation) in zip(layers, standings, strict=True):
        whole = layer.prototypes.reshape(-1, layer.cells).astype(np.float32)
        prototypes = whole * step if layer.response == "distance" else unit(whole.T).T
        gain, bias = np.array([np.sign(layer.gain) * deviation, mean - 0.5], "f4") * ACTIVATION_STEP
        weights.append(Cells(prototypes, gain, bias))
        step = ACTIVATION_STEP
    return [*weights, Cells(readout.prototypes[0, 0] * readout.gain / step, None, readout.bias)]
