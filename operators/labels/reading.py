"""Recognise the format of a label file or folder, and read it."""

from collections.abc import Sequence
from pathlib import Path

from foveate.operators.labels import coco
from foveate.operators.labels.checking import checked
from foveate.operators.labels.dataset import Labels
from foveate.operators.labels.document import Document
from foveate.operators.labels.finder import STILLS, Finder, files_under
from foveate.operators.labels.sheet import Sheet
from foveate.stream.protocols import InputError


def read_labels(
    path: Path,
    *,
    images: Path | None = None,
    size: float | None = None,
    classes: Sequence[str] | None = None,
    background: Sequence[Path] = (),
) -> Labels:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    sheets = list(coco.read(Document(path), Finder(images)))
    for place in background:
        found = [file for file in files_under(place) if file.suffix.lower() in STILLS]
        sheets += [Sheet(place, picture) for picture in found or [place]]
    return checked(path, sheets, size, classes)
