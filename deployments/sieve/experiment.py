"""An experiment's file. docs/sieve.md is its reference."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from foveate.deployments.placement import EngineName
from foveate.deployments.service.document import Document
from foveate.deployments.service.kinds import Place, Settings, Several
from foveate.operators.learning.classic.plans import Precision

Range = tuple[NonNegativeFloat, NonNegativeFloat]
ANY = (0, 1e18)


class Query(Settings):
    objects: Several[str] = ()
    gist: str | None = None


class Criteria(Settings):
    image_area: Range = ANY
    crop_edge: Range = ANY
    crop_share: Range = ANY
    aspect_percentile: float = Field(default=100, gt=0, le=100)
    border: NonNegativeFloat = 0


class Counts(Settings):
    train: PositiveInt
    test: PositiveInt


class Side(Query, Counts):
    """The positive pictures, or the negative ones."""


class Contender(Settings):
    recipe: str | None = None
    file: Place | None = None
    function: str | None = Field(default=None, pattern=r"^[\w.]+:\w+$")
    pool: Literal["global", "local"] | None = None
    prototypes: PositiveInt | None = None
    patches: Place | None = None
    precision: Precision = "int8"

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if [self.recipe, self.file, self.function].count(None) != 2:
            raise ValueError("needs exactly one of the keys recipe, file, function")
        return self


class Experiment(Settings):
    corpus: Place
    gists: dict[str, Several[str]] = Field(default_factory=dict)
    positive: Side
    negative: Side
    keep: Criteria = Criteria()
    models: dict[str, Contender] = Field(default={"hmax": Contender(recipe="hmax")}, min_length=1)
    runs: int = Field(default=1, gt=0, le=1000)
    seed: NonNegativeInt = 0
    train_on: Literal["crop", "whole"] = "crop"
    test_on: Literal["crop", "whole"] = "crop"
    gist_feature: bool = False
    classifier: Literal["svm", "nn", "both"] = "svm"
    overhead: bool = False
    save: Place | None = None
    engine: EngineName = "inline"

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if not (self.positive.objects or self.positive.gist):
            raise ValueError("`positive` needs `objects` or a `gist`")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        document = Document(path)
        return document.parse(cls, document.value)
