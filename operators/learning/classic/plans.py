"""What a recipe says of the papers' models. docs/papers.md explains each key."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Precision = Literal["int8", "float32"]
Count = Annotated[int, Field(gt=0, le=20_000)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class GaborPlan(Strict):
    """Serre's V1. Band b has the filters of side `smallest` + 4b and 2 more, and stride 4 + b."""

    bands: int = Field(gt=0, le=12)
    smallest: int = Field(default=7, ge=3, le=15)
    stride: int = Field(default=4, gt=0, le=16)
    edges: Literal["blank", "mirrored"] = "blank"

    @model_validator(mode="after")
    def _has_a_middle(self) -> Self:
        if self.smallest % 2 == 0:
            raise ValueError("a Gabor filter's side is odd")
        return self


class ColumnPlan(Strict):
    """PANN's V1 or V2."""

    cells: int = Field(gt=0, le=4096, multiple_of=4)
    size: int = Field(gt=1, le=32)
    start: Literal["gabor", "imprinted", "hebbian"]
    width: float = Field(default=0.5, gt=0)
    softness: float = Field(default=16, gt=0)
    """The deviation, in 0..127, below which a patch counts as flat and is not amplified."""
    patches: int = Field(default=100_000, ge=1000, le=10_000_000)


class DictionaryPlan(Strict):
    """Serre's V2."""

    prototypes: Count
    """Over all sizes, and for each orientation if they are matched apart."""
    sizes: tuple[Annotated[int, Field(gt=0, le=32)], ...] = Field(
        default=(4, 8, 12, 16), min_length=1
    )
    per_orientation: bool = False


class _Areas(Strict):
    v2: DictionaryPlan | ColumnPlan
    classifier: Literal["svm", "nn"] = "svm"
    freedom: float = Field(default=0.01, gt=0)
    """The SVM's C, on standardised features."""

    def with_prototypes(self, count: int) -> Self:
        key = "prototypes" if isinstance(self.v2, DictionaryPlan) else "cells"
        return self.model_copy(
            update={"v2": self.v2.model_validate(self.v2.model_dump() | {key: count})}
        )


class WindowsPlan(_Areas):
    v1: GaborPlan | ColumnPlan
    step: int = Field(default=16, gt=0, le=64, multiple_of=4)
    percentiles: tuple[Annotated[float, Field(ge=0, le=100)], ...] = Field(
        default=(60,), min_length=1
    )
    """A window for each, of the labelled objects' widths and heights."""
    window_scale: float = Field(default=1, gt=0, le=4)
    core: float = Field(default=1, gt=0, le=1)
    """A window is of an object if its centre lies on this middle share of it."""
    averaged: bool = True
    smoothing: float = Field(default=8, ge=0, le=64)
    least: float = Field(default=0.5, gt=0, lt=1)
    most: Count | None = None


class GlobalPlan(_Areas):
    v1: GaborPlan | ColumnPlan | None = None
    """By default the first pass's, whose C1 is then reused."""
    size: float = Field(default=160, ge=32, le=1024)
    """Crops and whole pictures are brought to the area of a square with this side."""
