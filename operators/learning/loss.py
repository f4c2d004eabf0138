"""How wrong a readout is: a focal loss on Gaussian heat, and L1 on boxes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from foveate.operators.cortex.heat import BOX_UNIT
from foveate.operators.kernels.readout import BOX_VALUES
from foveate.operators.learning.recipe import HierarchyPlan

LEAST_SIDE = 4.5
"""In grid spacings. A smaller object spreads its heat as if this wide, to warm some points."""
HEAT_WEIGHT = 4.0
BOX_WEIGHT = 2.0
LEAST_HEAT_FOR_BOX = 0.2


class Batch(NamedTuple):
    """Crops with the objects in them. Rows beyond a crop's objects have class -1."""

    crops: Any
    """(count, side, side, channels) from the retina."""
    centres: Any
    """(count, objects, 2) in the crop's pixels."""
    extents: Any
    classes: Any
    box_trust: Any
    """(count,): less than 1 where turning the crop has blurred what its boxes should be."""
    known: Any
    """(count, rows, columns): the points of the heat grid that the labels speak for."""


def loss(readout: Array, batch: Batch, plan: HierarchyPlan) -> Array:
    subcells = plan.subcells
    count, rows, columns, _ = readout.shape
    values = readout.reshape(count, rows, columns, subcells, subcells, -1).swapaxes(2, 3)
    values = values.reshape(count, rows * columns * subcells**2, -1)
    heat, box = values[..., :-BOX_VALUES], values[..., -BOX_VALUES:]
    spacing = batch.crops.shape[1] / (rows * subcells)
    y, x = (jnp.indices((rows * subcells, columns * subcells)).reshape(2, -1) + 0.5) * spacing
    known = batch.known.reshape(count, -1)

    spread = plan.heat_spread * jnp.maximum(batch.extents, LEAST_SIDE * spacing)
    distance = ((x[:, None] - batch.centres[:, None, :, 0]) / spread[:, None, :, 0]) ** 2
    distance += ((y[:, None] - batch.centres[:, None, :, 1]) / spread[:, None, :, 1]) ** 2
    distance = jnp.where(batch.classes[:, None] < 0, jnp.inf, distance)
    nearest = jnp.arange(count)[:, None], distance.argmin(axis=-1)
    warmth = jnp.exp(-distance.min(axis=-1) / 2) * known

    wanted = warmth[..., None] * jax.nn.one_hot(batch.classes[nearest], heat.shape[-1])
    focal = optax.sigmoid_binary_cross_entropy(heat, wanted) * (jax.nn.sigmoid(heat) - wanted) ** 2
    heat_loss = (focal.sum(axis=-1) * known).sum() / (warmth.sum() + 1)

    extents = batch.extents[nearest]
    offsets = batch.centres[nearest] - jnp.stack([x, y], axis=-1)
    errors = jnp.abs(box[..., :2] * BOX_UNIT - offsets) / extents * 2
    errors += jnp.abs(box[..., 2:] - jnp.log(extents / BOX_UNIT))
    say = warmth * (warmth > LEAST_HEAT_FOR_BOX) * batch.box_trust[:, None]
    box_loss = (errors.sum(axis=-1) * say).sum() / (say.sum() + 1)
    total: Array = HEAT_WEIGHT * heat_loss + BOX_WEIGHT * box_loss
    return total
