"""What all settings have in common, and how one of several kinds is chosen by its key."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

T = TypeVar("T")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _knows_every_key(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = get_close_matches(key.lower(), cls.model_fields, n=1)
                hint = (
                    f"did you mean {close[0]}?" if close else f"use {', '.join(cls.model_fields)}"
                )
                raise PydanticCustomError("key", "unknown key; {hint}", {"key": key, "hint": hint})
        return given


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context["folder"] if info.context else Path()
    return folder / path.expanduser()


Place = Annotated[Path, AfterValidator(_beside_the_file)]
"""A path, relative to the configuration file."""

Several = Annotated[
    tuple[T, ...], BeforeValidator(lambda given: given if isinstance(given, list) else [given])
]
"""A list, or one value that stands for a list of it."""


def one_of(kinds: Mapping[str, type[Settings]], shorthand: Callable[[str], str]) -> BeforeValidator:
    """Read a mapping as the kind whose key it has, and bare text as the kind `shorthand` names."""

    def choose(given: Any, info: ValidationInfo) -> Settings:
        if isinstance(given, str):
            given = {shorthand(given): given}
        named = [key for key in kinds if key in given] if isinstance(given, dict) else []
        if len(named) != 1:
            raise ValueError(f"needs exactly one of the keys {', '.join(kinds)}")
        return kinds[named[0]].model_validate(given, context=info.context)

    return BeforeValidator(choose)
