"""The accuracy peer: an ImageNet-pretrained ResNet-18 in the place of retina, V1 and V2.

It gets Foveate's own crops, augmentation, loss, mined mistakes, number of steps, scale bands, size
prior and peak finding. Its first three stages feed a readout like the local-C2 classifier.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from math import ceil
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import optax
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from foveate.operators.cortex.model import Hierarchy, Model
from foveate.operators.kernels.readout import BOX_VALUES
from foveate.operators.labels.dataset import Labels
from foveate.operators.learning import judging, network
from foveate.operators.learning.examples import load_examples
from foveate.operators.learning.framing import BandFraming
from foveate.operators.learning.lessons import Lessons, Syllabus
from foveate.operators.learning.loss import loss
from foveate.operators.learning.recipe import Recipe
from foveate.operators.learning.training import ROUNDS

BLOCKS = [f"layer{stage}.{block}" for stage in (1, 2, 3) for block in (0, 1)]
CELLS = 64
BACKBONE_RATE, READOUT_RATE = 2e-3, 8e-3
PADDED_TO = 96
"""Pictures are padded to multiples of this, so that few shapes need compiling."""
TO_RGB = np.float32([[1, 1, 1], [0, -0.344, 1.772], [1.402, -0.714, 0]])
MEAN, DEVIATION = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])


@cache
def _pretrained() -> dict:
    tensors = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    names = ("conv1", "bn1", *BLOCKS)
    return {
        name: value.transpose(2, 3, 1, 0) if value.ndim == 4 else value
        for name, value in tensors.items()
        if name.startswith(names) and name.endswith(("weight", "bias"))
    }


def _start(values: int, bias: np.ndarray, rng: np.random.Generator) -> dict:
    weights = dict(_pretrained())
    for name, shape in {
        "up": (1, 1, 256, 128),
        "a": (3, 3, 128, CELLS),
        "b": (3, 3, CELLS, CELLS),
    }.items():
        spread = np.float32(np.prod(shape[:3]) ** -0.5)
        weights[f"head.{name}.weight"] = rng.standard_normal(shape, np.float32) * spread
        weights[f"head.{name}n.weight"] = np.ones(shape[3], np.float32)
        weights[f"head.{name}n.bias"] = np.zeros(shape[3], np.float32)
    return weights | {"head.out": np.zeros((CELLS, values), np.float32), "head.bias": bias}


def _forward(weights: dict, pixels, moments: dict | None):
    used = {}

    def layer(maps, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        margins, layout = [(len(kernel) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
        maps = jax.lax.conv_general_dilated(
            maps, kernel, (stride,) * 2, margins, None, None, layout
        )
        flat = maps.reshape(-1, maps.shape[-1])
        mean, variance = used[norm] = moments[norm] if moments else (flat.mean(0), flat.var(0))
        gain = weights[f"{norm}.weight"] * jax.lax.rsqrt(variance + 1e-5)
        return (maps - mean) * gain + weights[f"{norm}.bias"]

    rgb = (pixels - np.float32([0, 128, 128])) @ TO_RGB
    maps = jax.nn.relu(layer((rgb - MEAN) / DEVIATION, "conv1", "bn1", 2))
    margins = [(0, 0), (1, 1), (1, 1), (0, 0)]
    maps = jax.lax.reduce_window(maps, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), margins)
    outputs = {}
    for name in BLOCKS:
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        inner = jax.nn.relu(layer(maps, f"{name}.conv1", f"{name}.bn1", stride))
        if stride == 2:
            maps = layer(maps, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        maps = outputs[name] = jax.nn.relu(maps + layer(inner, f"{name}.conv2", f"{name}.bn2"))
    fine = outputs["layer2.1"]
    coarse = layer(maps, "head.up", "head.upn").repeat(2, axis=1).repeat(2, axis=2)
    maps = fine + coarse[:, : fine.shape[1], : fine.shape[2]]
    for name in ("head.a", "head.b"):
        maps = jax.nn.relu(layer(maps, name, f"{name}n"))
    return maps @ weights["head.out"] + weights["head.bias"], used


_infer = jax.jit(lambda weights, pixels, moments: _forward(weights, pixels, moments)[0])


@cache
def _optimiser(steps: int) -> optax.GradientTransformation:
    def adam(rate):
        return optax.adamw(optax.cosine_onecycle_schedule(steps, rate, 0.1), weight_decay=0.05)

    return optax.partition(
        {True: adam(READOUT_RATE), False: adam(BACKBONE_RATE)},
        lambda weights: {name: name.startswith("head") for name in weights},
    )


@partial(jax.jit, static_argnums=0)
def _step(plan, weights, state, moments, batch):
    def objective(weights):
        readout, used = _forward(weights, batch.crops, None)
        return loss(readout, batch, plan), used

    gradients, used = jax.grad(objective, has_aux=True)(weights)
    updates, state = _optimiser(plan.steps).update(gradients, state, weights)
    moments = optax.incremental_update(used, moments, 0.03) if moments else used
    return optax.apply_updates(weights, updates), state, moments


@dataclass(frozen=True)
class ResNet(Hierarchy):
    """Stands where a `Hierarchy` does. The whole network runs in V1's place."""

    weights: dict
    moments: dict
    cell = 8
    reach = 120

    def v1(self, maps, *_):
        return self(maps)

    def v2(self, maps, *_):
        return maps

    classify = v2

    @property
    def operations(self) -> float:
        strides = {"conv1": 2, "layer1": 4, "layer2": 8, "layer3": 16, "head.up": 16, "head": 8}
        return sum(
            2 * value.size / next(s for key, s in strides.items() if name.startswith(key)) ** 2
            for name, value in self.weights.items()
            if value.ndim > 1
        )

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        _, height, width, _ = pixels.shape
        spare = [(0, 0), (0, -height % PADDED_TO), (0, -width % PADDED_TO), (0, 0)]
        readout = _infer(self.weights, np.pad(pixels, spare, constant_values=128), self.moments)
        return np.asarray(readout)[:, : height // self.cell, : width // self.cell]


@contextmanager
def in_place_of_the_cortex() -> Iterator[None]:
    def interleave(planes, _allocate=None):
        return np.moveaxis(planes, 0, -1)

    with (
        patch("foveate.operators.learning.lessons.equalise", interleave),
        patch("foveate.operators.cortex.model.equalise", interleave),
    ):
        yield


def train(labels: Labels, like: Model, recipe: Recipe, seed: int) -> Model:
    """A model with `like`'s classes and scale bands. Use it inside `in_place_of_the_cortex`."""
    plan, rng = recipe.for_classes(len(like.names)).first, np.random.default_rng(seed)
    framing = BandFraming(like.step, plan.crop, like.overhead, recipe.augmentation)
    lessons = Lessons(plan, framing, recipe.augmentation, rng)
    syllabus = Syllabus(load_examples(labels, 0), planes=3)
    point = np.float32([network.BACKGROUND_HEAT] * len(like.names) + [0] * BOX_VALUES)
    bias = np.tile(point, plan.subcells**2)
    steps = plan.steps
    weights, moments = _start(len(bias), bias, rng), None
    state = _optimiser(steps).init(weights)
    for _ in range(ROUNDS):
        for batch in lessons.batches(syllabus, ceil(steps / ROUNDS)):
            weights, state, moments = _step(plan, weights, state, moments, batch)
        model = replace(like, planes=3, first=ResNet((), plan.subcells, weights, moments))
        sightings = judging.survey(model, syllabus.examples, rng)
        syllabus = syllabus.with_mistakes(judging.worst_mistakes(sightings))
    return model
