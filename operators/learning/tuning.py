"""Gradient descent on one hierarchy."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from foveate.operators.cortex.model import Hierarchy
from foveate.operators.learning.loss import Batch, loss
from foveate.operators.learning.network import Cells, Moments, Weights, activations, quantise
from foveate.operators.learning.recipe import HierarchyPlan

ADAM_RATE = 0.008
WARM_UP = 0.03
"""The share of steps over which the rate rises. It then falls in a line to nothing."""
AVERAGED = 0.03
"""The share of steps over which the weights that become the model are averaged."""


class _State(NamedTuple):
    weights: Weights
    optimiser: Any
    average: Weights
    moments: list[Moments]


class Tuner:
    """Takes batches, and can give the int8 hierarchy that they have led to at any point."""

    def __init__(self, plan: HierarchyPlan, weights: Weights) -> None:
        self.plan = plan
        moments = [Moments(cells.bias, cells.gain) for cells in weights[:-1]]
        optimiser = jax.jit(_optimiser(plan).init)(weights)
        self._state = _State(weights, optimiser, weights, moments)

    def step(self, batch: Batch) -> None:
        self._state = jax.block_until_ready(_step(self.plan, self._state, batch))

    def averaged(self) -> tuple[Weights, list[Moments]]:
        return self._state.average, self._state.moments

    def hierarchy(self) -> Hierarchy:
        return quantise(self.plan, *self.averaged())


def _as_matrices(weights: Any) -> Any:
    return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), weights)


def _optimiser(plan: HierarchyPlan) -> optax.GradientTransformation:
    rise = max(1, round(WARM_UP * plan.steps))
    schedule = optax.join_schedules(
        [
            optax.linear_schedule(0.1 * plan.pace, plan.pace, rise),
            optax.linear_schedule(plan.pace, 0, plan.steps - rise),
        ],
        [rise],
    )
    # Muon steps equally far in every direction of a layer's gradient, which a short training needs.
    rules = {
        "muon": optax.chain(
            optax.contrib.scale_by_muon(beta=0.9, weight_dimension_numbers=_as_matrices),
            optax.scale(plan.rate),
        ),
        "adam": optax.chain(optax.scale_by_adam(b2=0.99), optax.scale(ADAM_RATE)),
        "fixed": optax.set_to_zero(),
    }
    choice = [
        Cells(plan.optimiser if each.tuned else "fixed", "adam", "adam") for each in plan.layers
    ]
    return optax.chain(
        optax.partition(rules, [*choice, Cells("adam", None, "adam")]),
        optax.scale_by_learning_rate(schedule),
    )


@partial(jax.jit, static_argnums=0)
def _step(plan: HierarchyPlan, state: _State, batch: Batch) -> _State:
    def objective(weights: Weights) -> tuple[jax.Array, list[Moments]]:
        maps, moments = activations(plan.layers, weights, batch.crops)
        return loss(maps @ weights[-1].prototypes + weights[-1].bias, batch, plan), moments

    gradients, moments = jax.grad(objective, has_aux=True)(state.weights)
    updates, optimiser = _optimiser(plan).update(gradients, state.optimiser)
    weights = optax.apply_updates(state.weights, updates)
    for index, layer in enumerate(plan.layers):
        if layer.tuned:
            prototypes = weights[index].prototypes
            lengths = jnp.linalg.norm(prototypes, axis=0) + 1e-8
            weights[index] = weights[index]._replace(prototypes=prototypes / lengths)
    average, moments = optax.incremental_update(
        (weights, moments), (state.average, state.moments), min(1, 1 / (AVERAGED * plan.steps))
    )
    return _State(weights, optimiser, average, moments)
