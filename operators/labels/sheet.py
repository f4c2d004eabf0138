"""What a format's reader gives: labels as written, before any check against their pictures."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foveate.stream.protocols import InputError

UNNAMED = "object"
"""The class of objects in a file that names none."""


@dataclass(frozen=True)
class Shape:
    where: str
    """The file and the place in it, for messages."""
    name: str | None
    """None only for a region that is ignored for every class."""
    box: tuple[float, float, float, float]
    is_point: bool = False
    ignored: bool = False

    @classmethod
    def around(cls, where: str, name: str, outline: Iterable[object]) -> Self:
        """The upright box around x, y, x, y, ..."""
        values = numbers(where, outline)
        if not values or len(values) % 2:
            raise InputError(f"{where}: an outline needs pairs of x and y")
        xs, ys = values[::2], values[1::2]
        return cls(where, name, (min(xs), min(ys), max(xs), max(ys)))

    @classmethod
    def point(cls, where: str, name: str, x: float, y: float) -> Self:
        return cls(where, name, (x, y, x, y), is_point=True)


@dataclass(frozen=True)
class Sheet:
    """The labels of one picture, or of one frame of a video."""

    source: Path
    picture: Path
    shapes: list[Shape] = field(default_factory=list)
    declared_size: tuple[float, float] | None = None
    """The (width, height) of the pixels that the shapes were drawn on, if the file says."""
    fractions: bool = False
    """Whether coordinates are fractions of the picture's width and height."""
    known: NDArray[np.bool_] | None = None
    frame: int | None = None
    image_id: int | str | None = None
    category_ids: dict[str, int] = field(default_factory=dict)


def numbers(where: str, values: Iterable[object]) -> list[float]:
    return [number(where, value) for value in values]


def number(where: str, value: object) -> float:
    if not is_number(value):
        shown = "nothing" if value in (None, "") else f"{value!r:.40}"
        raise InputError(f"{where}: expected a number, found {shown}")
    return float(str(value))


def is_number(value: object) -> bool:
    try:
        return math.isfinite(float(str(value)))
    except ValueError:
        return False


def declared_size(where: str, width: object, height: object) -> tuple[float, float] | None:
    """Tools that do not know a picture's size leave it blank or write zero."""
    across, down = numbers(where, (width or 0, height or 0))
    return (across, down) if across and down else None
