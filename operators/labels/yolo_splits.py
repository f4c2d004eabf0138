"""The files that say which pictures make a YOLO data set: data.yaml, obj.data and train.txt."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from foveate.operators.labels import yolo
from foveate.operators.labels.document import Document
from foveate.operators.labels.finder import STILLS, Finder, files_under, only
from foveate.operators.labels.sheet import Sheet
from foveate.stream.protocols import InputError

SPLIT_KEYS = {"train": ("train",), "test": ("test", "val", "valid")}


@dataclass
class _Splits:
    path: str = ""
    train: str | list[str] = ""
    test: str | list[str] = ""
    val: str | list[str] = ""
    valid: str | list[str] = ""


def recognise(document: Document) -> bool:
    if document.suffix == ".data":
        return "names" in _darknet_settings(document)
    return document.has_key("names")


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    path = document.path
    if document.suffix == ".data":
        settings = _darknet_settings(document)
        legend = yolo.Legend.read(Document(_locate(path, settings.get("names", ""), [])))
    else:
        settings, legend = document.yaml, yolo.Legend.read(document)
    splits = document.validated(_Splits, settings)
    keys = SPLIT_KEYS[finder.split]
    given = [getattr(splits, key) for key in keys if getattr(splits, key) not in ("", "null")]
    if not given:
        raise InputError(f"{path}: names no {' or '.join(keys)} pictures")
    root = path.parent / PureWindowsPath(splits.path).as_posix()
    for entry in [given[0]] if isinstance(given[0], str) else given[0]:
        place = _locate(path, entry, [root, *filter(None, [finder.images])])
        if place.is_dir():
            yield from _folder(place, finder, legend)
        else:
            yield from _listed(Document(place), finder, legend)


def recognise_list(document: Document) -> bool:
    return PureWindowsPath(document.first_line).suffix.lower() in STILLS


def read_list(document: Document, finder: Finder) -> Iterable[Sheet]:
    return _listed(document, finder, yolo.nearest_legend(document.path.parent.resolve(), finder))


def _darknet_settings(document: Document) -> dict[str, str]:
    pairs = (line.partition("=") for _, line in document.lines)
    return {key.strip(): value.strip() for key, _, value in pairs}


def _folder(folder: Path, finder: Finder, legend: yolo.Legend) -> Iterator[Sheet]:
    """A picture with no label file is background, as it is to YOLO."""
    pictures = [path for path in files_under(folder) if path.suffix.lower() in STILLS]
    expected = set()
    for picture in pictures:
        candidates = _label_files(picture)
        expected.update(candidates)
        found = [path for path in candidates if path.is_file()]
        if found:
            yield yolo.sheet(Document(only(picture, found)), picture, legend)
        else:
            yield Sheet(folder, picture)
    for path in files_under(_beside_images(folder)):
        if path.suffix == ".txt" and path not in expected and yolo.recognise(Document(path)):
            raise InputError(f"{path}: cannot find a picture named {path.stem!r} in {folder}")


def _listed(document: Document, finder: Finder, legend: yolo.Legend) -> Iterator[Sheet]:
    for _, line in document.lines:
        tails = (document.path.parent / tail for tail in _tails(line))
        label = next(
            (path for tail in tails for path in _label_files(tail) if path.is_file()), None
        )
        if label:
            yield yolo.sheet(Document(label), finder.namesake(label), legend)
        else:
            yield Sheet(document.path, finder.named(document.path, line))


def _label_files(picture: Path) -> list[Path]:
    return [path.with_suffix(".txt") for path in (_beside_images(picture), picture)]


def _beside_images(path: Path) -> Path:
    """The same path under `labels`, if it lies under `images`."""
    for folder in (path, *path.parents):
        if folder.name in ("images", "JPEGImages"):
            return folder.with_name("labels") / path.relative_to(folder)
    return path


def _locate(source: Path, entry: str, roots: list[Path]) -> Path:
    """These paths are often right only where training once ran, so their start may be dropped."""
    for tail in _tails(entry):
        if tail == Path("images") != Path(entry):  # That would be every split at once.
            break
        if found := [root / tail for root in (source.parent, *roots) if (root / tail).exists()]:
            return only(source, found)
    raise InputError(f"{source}: cannot find {entry!r}")


def _tails(written: str) -> list[Path]:
    parts = Path(PureWindowsPath(written).as_posix()).parts
    return [Path(*parts[start:]) for start in range(len(parts))] or [Path()]
