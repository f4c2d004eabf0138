"""Map layers, recognised so that they can be refused by name."""

from collections.abc import Iterable

from foveate.operators.labels.document import Document
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import Sheet
from foveate.stream.protocols import InputError

REFUSAL = "labels in map coordinates are not supported; give boxes in pixels, such as COCO or CSV"


def recognise(document: Document) -> bool:
    return document.suffix != ".json" or any(map(document.has_key, ("features", "geometry")))


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    raise InputError(f"{document.path}: {REFUSAL}")
