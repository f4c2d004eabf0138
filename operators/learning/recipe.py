"""A recipe is data: how large the layers are, and how each one learns."""

from importlib.resources import files
from math import prod
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from foveate.operators.kernels.cells import CHANNEL_GROUP
from foveate.operators.learning.classic.plans import GlobalPlan, Precision, Strict, WindowsPlan
from foveate.stream.protocols import InputError

Share = Annotated[float, Field(ge=0, le=1)]

MOST_CLASSES_PAID_FOR = 20


class LayerPlan(Strict):
    cells: int = Field(gt=0, le=4096, multiple_of=CHANNEL_GROUP)
    size: int = Field(gt=0, le=64)
    stride: int = Field(default=1, gt=0)
    pool: Literal[1, 2] = 1
    response: Literal["linear", "normalised", "absolute", "distance"] = "linear"
    start: Literal["random", "hebbian", "imprinted", "gabor"] = "random"
    tuned: bool = True

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.stride > self.size:
            raise ValueError("the stride is larger than the patch")
        if self.response == "distance" and (self.tuned or self.start != "imprinted"):
            raise ValueError("distance cells need `start: imprinted` and `tuned: false`")
        return self


class HierarchyPlan(Strict):
    layers: tuple[LayerPlan, ...] = Field(min_length=2, max_length=32)
    """V1, V2, then the classifier's layers. The readout is added to them."""
    subcells: int = Field(default=2, gt=0, le=4)
    crop: int = Field(gt=0, le=512)
    batch: int = Field(gt=1, le=512)
    steps: int = Field(gt=0)
    """For one class."""
    optimiser: Literal["muon", "adam"] = "muon"
    rate: float = Field(default=0.05, gt=0)
    pace: float = Field(default=1, gt=0)
    """Multiplies every rate."""
    heat_spread: float = Field(default=0.14, gt=0)
    """The deviation of an object's Gaussian heat, as a share of its width and height."""
    mistakes: Share = 0.25
    """The share of crops that show the first pass's false alarms."""
    crowded: Share = 0.4
    """The share of object crops in which an object gets a close neighbour."""
    estranged: Share = 0.25
    """The share of background crops that are inverted or turned, to pass for other places."""
    background_zoom: float = Field(default=3, ge=1)
    """Backgrounds are seen from up to this many times as far as objects are."""

    @property
    def cell(self) -> int:
        return prod(layer.stride * layer.pool for layer in self.layers)

    @model_validator(mode="after")
    def _crop_holds_whole_cells(self) -> Self:
        if self.crop % self.cell:
            raise ValueError(f"the crop must be a multiple of {self.cell}, the readout's cell")
        return self


class Augmentation(Strict):
    zoom: float = Field(default=1.8, ge=1)
    """Objects are shown up to this many times larger or smaller than they were labelled."""
    turned: Share = 0.4
    """The share of overhead crops turned by any angle; the rest go by quarter turns."""
    coarsened: Share = 0.2
    """The share of crops cut from a picture of half the resolution, as of a smaller object."""
    recoloured: Share = 0.3
    """The share of crops whose hues are turned."""


def _or_else(classic: type[Strict]) -> BeforeValidator:
    """A pass with `layers` is tuned. Choosing first gives errors that speak of one kind alone."""
    return BeforeValidator(
        lambda given: (
            given
            if isinstance(given, Strict)
            else (
                classic if isinstance(given, dict) and "v2" in given else HierarchyPlan
            ).model_validate(given)
        )
    )


class Recipe(Strict):
    name: str
    object_size: float = Field(ge=8, le=256)
    """The side, in pixels of the finest band, of the smallest class's median object."""
    bands: int | None = Field(default=None, ge=0, le=8)
    """By default, as many as the largest objects need."""
    first: Annotated[HierarchyPlan | WindowsPlan, _or_else(WindowsPlan)]
    second: Annotated[HierarchyPlan | GlobalPlan, _or_else(GlobalPlan)]
    precision: Precision = "int8"
    """Of the papers' passes."""
    crop_object_size: float = Field(default=26, gt=0)
    """The side of an object in the second pass's crop."""
    squaring: Share = 0.7
    """How far that crop stretches an object towards a square."""
    augmentation: Augmentation = Augmentation()

    @model_validator(mode="after")
    def _passes_agree(self) -> Self:
        if isinstance(self.first, WindowsPlan) and isinstance(self.second, HierarchyPlan):
            raise ValueError("a tuned second pass needs a tuned first one")
        if isinstance(self.first, HierarchyPlan) and self.object_size > 48:
            raise ValueError("a tuned pass takes an object_size of at most 48")
        if isinstance(self.first, HierarchyPlan) and not getattr(self.second, "v1", True):
            raise ValueError("after a tuned first pass, the second needs a `v1` of its own")
        return self

    @property
    def tuned(self) -> dict[str, HierarchyPlan]:
        passes = {"first": self.first, "second": self.second}
        return {name: plan for name, plan in passes.items() if isinstance(plan, HierarchyPlan)}

    def as_classifier(self) -> Self:
        """For whole pictures, which only the second pass sees. It then has a V1 of its own."""
        if not (isinstance(self.first, WindowsPlan) and isinstance(self.second, GlobalPlan)):
            raise InputError(f"recipe {self.name} learns from boxes; for whole pictures use hmax")
        second = self.second.model_copy(update={"v1": self.second.v1 or self.first.v1})
        return self.model_copy(update={"second": second, "bands": 0})

    def for_classes(self, count: int) -> Self:
        """With more steps for more classes, though fewer than in proportion: they share layers."""
        more = min(count, MOST_CLASSES_PAID_FOR) ** 0.4
        plans = {
            name: plan.model_copy(update={"steps": round(plan.steps * more)})
            for name, plan in self.tuned.items()
        }
        return self.model_copy(update=plans)


def load_recipe(name: str | Path) -> Recipe:
    """Read a recipe that ships with Foveate, or a YAML file."""
    shipped = {Path(file.name).stem: file for file in (files(__package__) / "recipes").iterdir()}
    try:
        settings = yaml.safe_load(shipped.get(str(name), Path(name)).read_bytes())
        if not isinstance(settings, dict):
            raise InputError(f"{name}: a recipe is a YAML mapping")
        return Recipe.model_validate({"name": Path(name).stem, **settings})
    except OSError as error:
        known = ", ".join(sorted(shipped))
        raise InputError(f"{name}: neither a readable file nor one of {known}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{name}: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{name}: {'.'.join(map(str, first['loc'])) or 'recipe'}: {first['msg']}"
        ) from error
