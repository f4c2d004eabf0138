"""Foveate as it ships, and with one idea at a time taken away."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from unittest.mock import patch

import jax
import numpy as np

from foveate.operators.cortex.model import Hierarchy, Model
from foveate.operators.kernels import retina
from foveate.operators.labels.dataset import Labels
from foveate.operators.learning import network
from foveate.operators.learning.recipe import LayerPlan, Recipe, load_recipe
from foveate.operators.learning.training import Trained


@dataclass(frozen=True)
class Variant:
    meaning: str
    edit: Callable[[dict], object] | None = None
    """Changes the recipe."""
    constants: dict[str, Any] = field(default_factory=dict)
    """Other values for constants, by their paths under `foveate.operators`."""
    second_pass: bool = True
    zoom: float = 1.0
    """Of the test pictures."""
    labels_lost: float = 0.0
    """The share of the training boxes that is left out."""

    @property
    def has_own_model(self) -> bool:
        return self.edit is not None or self.labels_lost > 0

    def labels(self, complete: Labels) -> Labels:
        rng, images = np.random.default_rng(0), []
        for image in complete.images:
            kept = rng.random(len(image.boxes)) >= self.labels_lost
            images.append(replace(image, boxes=image.boxes[kept], classes=image.classes[kept]))
        return replace(complete, images=tuple(images))

    def recipe(self) -> Recipe:
        settings = load_recipe("tuned").model_dump(mode="json")
        if self.edit:
            self.edit(settings)
        return Recipe(**settings)

    @contextmanager
    def applied(self) -> Iterator[None]:
        with ExitStack() as stack:
            for path, value in self.constants.items():
                stack.enter_context(patch(f"foveate.operators.{path}", value))
            yield


def _both(**settings: object) -> Callable[[dict], None]:
    def edit(recipe: dict) -> None:
        recipe["first"] |= settings
        recipe["second"] |= settings

    return edit


def _spend_it_all_on_one_pass(recipe: dict) -> None:
    """Both passes' operations and training time, in a deeper first pass that sees finer detail."""
    first = recipe["first"]
    first["layers"] += [first["layers"][-1]] * 2
    first["steps"] = first["steps"] * 3 // 2
    recipe["object_size"] = 30
    recipe["second"]["steps"] = 8


VARIANTS = {
    "tuned": Variant("as shipped"),
    "smaller": Variant("test pictures at 0.6 times their size", zoom=0.6),
    "larger": Variant("test pictures at 1.6 times their size", zoom=1.6),
    "first-pass": Variant("no second pass", second_pass=False),
    "one-pass": Variant("one pass of the same cost", _spend_it_all_on_one_pass, second_pass=False),
    "one-glance": Variant(
        "one scale in the second pass", None, {"cortex.glances.HOPELESS": np.inf}
    ),
    "no-judge": Variant("no classifier of global C2", None, {"cortex.glances.JUDGE_WEIGHT": 0}),
    "no-prior": Variant("no prior on size", None, {"cortex.model.SIZE_TOLERANCE": 99}),
    "adam": Variant("Adam in place of Muon", _both(optimiser="adam")),
    "coarse": Variant("one heat point to a cell, not four", _both(subcells=1)),
    "no-collage": Variant(
        "no pasted neighbours or stranger backgrounds",
        _both(crowded=0, estranged=0, background_zoom=1),
    ),
    "no-mining": Variant("no crops of its own false alarms", _both(mistakes=0)),
    "lost": Variant("a third of the training boxes missing", labels_lost=1 / 3),
    "lost-no-doubts": Variant(
        "the same, with all that is unlabelled taught as background",
        constants={"learning.judging.LEAST_CONVINCING": np.inf},
        labels_lost=1 / 3,
    ),
}


@dataclass(frozen=True)
class _FloatLayer:
    """A layer before quantisation, with the geometry of the int8 one that it became."""

    quantised: Any
    run: Callable

    def __getattr__(self, name: str) -> Any:
        return getattr(self.quantised, name)


def _float_layer(plan: LayerPlan, cells: Any, moments: Any, first: bool) -> Callable:
    def run(maps: np.ndarray) -> np.ndarray:
        # In the int8 layers' units, but never rounded.
        values = maps if first else maps * (network.ACTIVATION_STEP * retina.UNIT) + retina.ZERO
        # Few shapes, so that JAX compiles seldom. Padding with zero is what the layer does itself.
        count, height, width, _ = maps.shape
        spare = [-count % 16, 0, 0] if count > 1 else [0, -height % 64, -width % 64]
        values = np.pad(values, [(0, n) for n in (*spare, 0)], constant_values=retina.ZERO)
        out = np.asarray(_activations((plan,), [cells], values, [moments])[0])
        shrink = plan.stride * plan.pool
        return out[:count, : height // shrink, : width // shrink] / network.ACTIVATION_STEP

    return run


_activations = jax.jit(network.activations, static_argnums=0)


@contextmanager
def in_float(trained: Trained) -> Iterator[Model]:
    """The model as tuning left it, on the same stages."""

    def hierarchy(tuner: Any) -> Hierarchy:
        weights, moments = tuner.averaged()
        runs = [
            _float_layer(plan, cells, moment, first=index == 0)
            for index, (plan, cells, moment) in enumerate(
                zip(tuner.plan.layers, weights, moments, strict=False)
            )
        ]
        prototypes, _, bias = jax.tree.map(np.asarray, weights[-1])
        runs.append(lambda maps: maps * np.float32(network.ACTIVATION_STEP) @ prototypes + bias)
        quantised = tuner.hierarchy()
        return replace(quantised, layers=tuple(map(_FloatLayer, quantised.layers, runs)))

    first, second = map(hierarchy, trained.tuners)
    model = trained.model
    with patch(
        "foveate.operators.cortex.model.match", lambda layer, maps, *_, **__: layer.run(maps)
    ):
        yield replace(model, first=first, second=replace(model.second, hierarchy=second))
