"""DOTA: a text file for each picture, with the four corners and the class of each object."""

from collections.abc import Iterable

from foveate.operators.labels.document import Document
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import Shape, Sheet, is_number
from foveate.stream.protocols import InputError

HEADERS = ("imagesource:", "gsd:", "acquisition dates:")
COORDINATES = 8


def recognise(document: Document) -> bool:
    numeric = [is_number(word) for word in document.first_line.split()[: COORDINATES + 1]]
    return document.first_line.startswith(HEADERS) or numeric == [True] * COORDINATES + [False]


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    shapes = [_shape(where, line) for where, line in document.lines if not line.startswith(HEADERS)]
    yield Sheet(document.path, finder.namesake(document.path), shapes)


def _shape(where: str, line: str) -> Shape:
    words = line.split()
    name = words[COORDINATES:]
    if not name:
        raise InputError(f"{where}: expected four corners and a class")
    if len(name) > 1 and name[-1].isdecimal():  # The flag for "difficult".
        name.pop()
    return Shape.around(where, " ".join(name), words[:COORDINATES])
