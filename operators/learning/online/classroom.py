"""A model with all that later learning needs: its recipe and its kept examples."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from foveate.operators.cortex.model import Model
from foveate.operators.labels.dataset import LabelledImage
from foveate.operators.learning.examples import Example, shrunken
from foveate.operators.learning.examplesfile import KeptExamples, examples_path, load_kept_examples
from foveate.operators.learning.online.conditions import Conditions, patches_of
from foveate.operators.picture import Bytes, Picture
from foveate.stream.protocols import InputError

MOST_PIXELS = 16e6
"""Of the examples that are used, so that learning takes no longer after a large training."""


@dataclass(frozen=True)
class Assignment:
    """What there is to learn."""

    corrections: list[Example] = field(default_factory=list)
    conditions: Conditions | None = None
    patches: Bytes | None = None
    """Of the stream, for Hebb's rule."""


@dataclass(frozen=True)
class Classroom:
    """Examples may be smaller than the scenes were. In here, models are at the examples' scale."""

    trained: Model
    kept: KeptExamples

    @classmethod
    def open(cls, model: Model, path: Path) -> Self:
        beside = examples_path(path)
        if not beside.is_file():
            raise InputError(f"{path}: cannot learn without {beside.name}, which `train` wrote")
        kept = load_kept_examples(beside)
        if kept.lineage != model.version.lineage:
            raise InputError(f"{beside}: holds the examples of another model")
        return cls(model, kept)

    @cached_property
    def base(self) -> Model:
        return self.inward(replace(self.trained, imprints=None))

    @cached_property
    def examples(self) -> list[Example]:
        """A fair share of the pictures that were held back, and of the others."""
        every = self.kept.examples
        stride = int(sum(np.prod(each.picture.size) for each in every) // MOST_PIXELS) + 1
        held = [each for each in every if np.isfinite(each.held_from)]
        rest = [each for each in every if not np.isfinite(each.held_from)]
        fullest = sorted(rest, key=lambda each: -len(each.labels.boxes))
        return [
            *held[::stride],
            *(each for each in held if each.held_from and stride > 1),
            *fullest[::stride],
        ]

    @cached_property
    def patches(self) -> Bytes:
        rng = np.random.default_rng(0)
        each = (patches_of(each.picture, self.base.planes, rng) for each in self.examples * 4)
        return np.concatenate(list(each), axis=1)

    def inward(self, model: Model) -> Model:
        return _scaled(model, 1 / self.kept.shrink)

    def outward(self, model: Model) -> Model:
        return _scaled(model, self.kept.shrink)

    def admit(self, picture: Picture, labels: LabelledImage) -> Example:
        return shrunken(picture, labels, self.kept.halvings)

    def sample(self, picture: Picture, rng: np.random.Generator) -> Bytes:
        """Patches of a stream's picture, to compare with `patches`."""
        unlabelled = LabelledImage(Path(), np.empty((0, 4)), np.empty(0, np.int64))
        return patches_of(self.admit(picture, unlabelled).picture, self.base.planes, rng)

    def under(self, conditions: Conditions | None) -> list[Example]:
        """The examples as a stream in these conditions would show them."""
        if conditions is None:
            return self.examples
        rng = np.random.default_rng(0)
        return [replace(e, picture=conditions.apply(e.picture, rng)) for e in self.examples]


def _scaled(model: Model, factor: float) -> Model:
    return replace(model, step=model.step * factor, sizes=model.sizes * factor)
