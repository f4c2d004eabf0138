"""What a format's reader gives: labels as written, before any check against their pictures."""

import math
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foveate.stream.protocols import InputError

UNNAMED = "object"
"""The class of objects in a file that names none."""
LARGEST_FRACTION = 1.5
"""A box may stick out of its picture, but a larger coordinate is in pixels."""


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
    def between(cls, where: str, name: str, values: Iterable[object]) -> Self:
        """From left, top, right and bottom."""
        x0, y0, x1, y1 = numbers(where, values)
        return cls(where, name, (x0, y0, x1, y1))

    @classmethod
    def cornered(cls, where: str, name: str, values: Iterable[object]) -> Self:
        """From left, top, width and height."""
        x, y, width, height = numbers(where, values)
        return cls(where, name, (x, y, x + width, y + height))

    @classmethod
    def centred(cls, where: str, name: str, values: Iterable[object]) -> Self:
        """From the centre's x and y, width and height."""
        x, y, width, height = numbers(where, values)
        return cls(where, name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))

    @classmethod
    def around(cls, where: str, name: str, values: Iterable[object]) -> Self:
        """The upright box around x, y, x, y, ..."""
        outline = numbers(where, values)
        if not outline or len(outline) % 2:
            raise InputError(f"{where}: expected pairs of x and y")
        xs, ys = outline[::2], outline[1::2]
        return cls(where, name, (min(xs), min(ys), max(xs), max(ys)))

    @classmethod
    def point(cls, where: str, name: str, values: Iterable[object]) -> Self:
        return replace(cls.around(where, name, values), is_point=True)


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
    on_map: bool = False
    """Whether it comes from a map layer, which need not cover the picture."""


def class_name(written: str) -> str:
    """Names that differ only in how a keyboard made them, such as full-width letters, are one."""
    return " ".join(unicodedata.normalize("NFKC", written).split())


def numbers(where: str, values: Iterable[object]) -> list[float]:
    return [number(where, value) for value in values]


def number(where: str, value: object) -> float:
    if not is_number(value):
        shown = "nothing" if value in (None, "") else f"{value!r:.40}"
        raise InputError(f"{where}: expected a number, found {shown}")
    return float(str(value))


def whole_number(where: str, value: object, least: int = 0) -> int:
    found = number(where, value)
    if found < least or not found.is_integer():
        raise InputError(f"{where}: expected a whole number from {least}, found {found:g}")
    return int(found)


def is_number(value: object) -> bool:
    try:
        return math.isfinite(float(str(value)))
    except ValueError:
        return False


def declared_size(where: str, width: object, height: object) -> tuple[float, float] | None:
    """Tools that do not know a picture's size leave it blank or write zero."""
    across, down = numbers(where, (width or 0, height or 0))
    return (across, down) if across and down else None


def size_text(size: tuple[float, float]) -> str:
    return f"{size[0]:g}x{size[1]:g}"
