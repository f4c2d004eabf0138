"""YOLO: a text file for each picture, with a class number and fractions of the picture's size."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from foveate.operators.labels.document import Document
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import (
    LARGEST_FRACTION,
    Shape,
    Sheet,
    is_number,
    numbers,
    whole_number,
)
from foveate.stream.protocols import InputError

CLASS_LISTS = ("*.yaml", "*.yml", "*.names", "*.labels", "classes.txt")
LEVELS_SEARCHED = 3
"""From labels/train/a.txt up to the folder that holds labels."""
BOX = 4


@dataclass(frozen=True)
class _Settings:
    names: list[str] | dict[int, str]
    kpt_shape: list[str] | None = None


@dataclass(frozen=True)
class Legend:
    """What a data set says of its lines."""

    names: dict[int, str]
    has_keypoints: bool = False

    @classmethod
    def read(cls, document: Document) -> Self:
        if document.suffix not in (".yaml", ".yml"):
            return cls(document.names)
        settings = document.validated(_Settings, document.yaml)
        names = settings.names
        numbered = names if isinstance(names, dict) else dict(enumerate(names))
        return cls(numbered, has_keypoints=bool(settings.kpt_shape))


def recognise(document: Document) -> bool:
    words = document.first_line.split()
    return len(words) > BOX and all(map(is_number, words))


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    legend = nearest_legend(document.path.parent.resolve(), finder)
    yield sheet(document, finder.namesake(document.path), legend)


def sheet(document: Document, picture: Path, legend: Legend) -> Sheet:
    shapes = [_shape(where, line, legend) for where, line in document.lines]
    return Sheet(document.path, picture, shapes, fractions=True)


@lru_cache(maxsize=16)
def nearest_legend(folder: Path, _reading: Finder) -> Legend:
    """The class list in or above `folder`. The finder confines the cache to one reading."""
    for place in [folder, *folder.parents][:LEVELS_SEARCHED]:
        documents = [Document(path) for pattern in CLASS_LISTS for path in place.glob(pattern)]
        lists = [
            (document.path, Legend.read(document))
            for document in documents
            if document.path.name[0] != "."
            and (document.suffix not in (".yaml", ".yml") or document.has_key("names"))
        ]
        for path, legend in lists:
            if legend.names != lists[0][1].names:
                raise InputError(f"{path}: lists other classes than {lists[0][0]}; remove one")
        if lists:
            return lists[0][1]
    return Legend({})


def _shape(where: str, line: str, legend: Legend) -> Shape:
    first, *rest = line.split()
    number, values = whole_number(where, first), numbers(where, rest)
    if legend.names and number not in legend.names:
        raise InputError(f"{where}: the class list has no class {number}")
    name = legend.names.get(number, str(number))
    if legend.has_keypoints:
        values = values[:BOX]
    if len(values) < BOX or len(values) % 2:
        raise InputError(f"{where}: expected a class, then a box of 4 numbers or a polygon")
    if max(values) > LARGEST_FRACTION:
        raise InputError(f"{where}: expected fractions of the picture's size, not {max(values):g}")
    return (Shape.centred if len(values) == BOX else Shape.around)(where, name, values)
