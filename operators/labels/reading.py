"""Recognise the format of a label file or folder, and read it."""

import gc
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from foveate.operators.imagery import AS_STORED, Length, Viewing
from foveate.operators.labels import (
    coco,
    cvat,
    dota,
    folders,
    labelme,
    labelme_xml,
    maps,
    masks,
    mot,
    table,
    voc,
    yolo,
    yolo_splits,
)
from foveate.operators.labels.checking import checked
from foveate.operators.labels.dataset import Labels
from foveate.operators.labels.document import Document, blaming
from foveate.operators.labels.finder import STILLS, Finder, Split, files_under
from foveate.operators.labels.sheet import Sheet
from foveate.operators.sources.photo import Photo
from foveate.operators.sources.pictures import open_scene
from foveate.stream.protocols import InputError


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    suffixes: Collection[str]
    recognise: Callable[[Document], bool]
    read: Callable[[Document, Finder], Iterable[Sheet]]


DATA_SET = Format(
    "YOLO data set", [".yaml", ".yml", ".data"], yolo_splits.recognise, yolo_splits.read
)
LIST = Format("YOLO picture list", [".txt"], yolo_splits.recognise_list, yolo_splits.read_list)
FORMATS = (
    Format("COCO", [".json"], coco.recognise, coco.read),
    Format("labelme", [".json"], labelme.recognise, labelme.read),
    Format("CVAT", [".xml"], cvat.recognise, cvat.read),
    Format("LabelMe XML", [".xml"], labelme_xml.recognise, labelme_xml.read),
    Format("Pascal VOC", [".xml"], voc.recognise, voc.read),
    Format("DOTA", [".txt"], dota.recognise, dota.read),
    Format("YOLO", [".txt"], yolo.recognise, yolo.read),
    Format("MOT", [".txt"], mot.recognise, mot.read),
    Format("CSV", [".csv", ".tsv", ".txt"], table.recognise, table.read),
    Format("painted mask", STILLS, masks.recognise, masks.read),
    Format("map layer", [".geojson", ".gpkg", ".shp", ".json"], maps.recognise, maps.read),
    DATA_SET,
    LIST,
)
"""A file has the first format that recognises it."""


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Labels are many objects and no garbage. Searching them grows faster than their number."""
    resume = gc.enable if gc.isenabled() else gc.disable
    gc.disable()
    try:
        yield
    finally:
        resume()


def read_labels(
    path: Path,
    *,
    images: Path | None = None,
    size: float | str | None = None,
    classes: Sequence[str] | None = None,
    background: Sequence[Path] = (),
    split: Split = "train",
    label_field: str | None = None,
    viewing: Viewing = AS_STORED,
    needs_objects: bool = True,
    by_folder: bool = False,
) -> Labels:
    """Read a label file, or a folder of them, and check it against its pictures.

    `images` is the folder of pictures or the video, if not in a usual place. `size` is the side
    of a point's box: 20 or "8m". `classes` keeps only those names.
    `background` adds pictures, or folders of them, that hold no objects.
    `split` chooses a part of a YOLO data set; with no test part, validation stands in.
    `label_field` holds a map layer's classes. `viewing` has the bands, the area that was fully
    labelled, and any model's imagery. Without `needs_objects`, pure background is accepted.
    With `by_folder`, a folder that holds no label files may hold a folder for each class.
    """
    length = None if size is None else Length.parse(size)
    file, _, layer = str(path).partition(".gpkg:")
    path = Path(f"{file}.gpkg") if layer else path
    with blaming(path), _without_collecting():
        finder = Finder(images, split, label_field, layer or None, viewing.aoi)
        if by_folder and path.is_dir() and (sheets := _by_folder(path)):
            return replace(checked(path, sheets, None, classes), whole=True)
        sheets = _read_folder(path, finder) if path.is_dir() else _read_file(path, finder)
        sheets += [Sheet(place, picture) for place in background for picture in _pictures(place)]
        labels = checked(path, sheets, length, classes, needs_objects)
        on_map = {sheet.picture for sheet in sheets if sheet.on_map}
        rasters = any(_is_raster(image.path) for image in labels.images if image.frame is None)
        if not (rasters or on_map or viewing.bands or viewing.aoi):
            return labels
        from foveate.operators.labels.grounding import grounded

        return grounded(labels, viewing, on_map)


def _by_folder(root: Path) -> list[Sheet]:
    labelled = any(_recognised(Document(file)) for file in files_under(root))
    return [] if labelled else folders.sheets_by_folder(root)


def _is_raster(picture: Path) -> bool:
    scene = open_scene(picture)
    return not isinstance(scene, Photo) or scene.georeference is not None


def _recognised(document: Document) -> Format | None:
    candidates = (each for each in FORMATS if document.suffix in each.suffixes)
    return next((each for each in candidates if each.recognise(document)), None)


def _read_file(path: Path, finder: Finder) -> list[Sheet]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    document = Document(path)
    candidates = [each for each in FORMATS if document.suffix in each.suffixes]
    # The one reader of an extension can best say what is wrong with the file.
    found = candidates[0] if len(candidates) == 1 else _recognised(document)
    if found is None:
        names = ", ".join(each.name for each in candidates or FORMATS)
        raise InputError(f"{path}: not in a known label format ({names})")
    return list(found.read(document, finder))


def _read_folder(folder: Path, finder: Finder) -> list[Sheet]:
    kind, files = _label_files(folder, finder)
    contents = [list(kind.read(Document(file), finder)) for file in files]
    # Merging train.json with test.json would quietly train on the test pictures.
    if len(files) > 1 and any(len({sheet.picture for sheet in each}) > 1 for each in contents):
        raise InputError(f"{folder}: holds several data sets ({files[0]}, {files[1]}); name one")
    return [sheet for each in contents for sheet in each]


def _label_files(folder: Path, finder: Finder) -> tuple[Format, list[Path]]:
    by_format: dict[Format | None, list[Path]] = defaultdict(list)
    for file in files_under(folder):
        if not (finder.aoi and file.resolve() == finder.aoi.resolve()):
            by_format[_recognised(Document(file))].append(file)
    if indexes := [file for file in by_format.pop(DATA_SET, []) if file.parent == folder]:
        return DATA_SET, indexes
    by_format.pop(LIST, None)
    others = by_format.pop(None, [])
    found = [(kind, files) for kind, files in by_format.items() if kind]
    if not found:
        raise InputError(f"{folder}: holds no label files in a known format")
    if len(found) > 1:
        examples = "; ".join(f"{kind.name}: {files[0]}" for kind, files in found)
        raise InputError(f"{folder}: holds several formats ({examples}); name one file or folder")
    kind, files = found[0]
    if files[0].suffix == ".txt":
        # A picture's text file that is blank means background, and a damaged one must be reported.
        texts = (file for file in others if file.suffix == ".txt")
        files += [file for file in texts if finder.namesakes(file, file.stem)]
    return kind, sorted(files)


def _pictures(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    if pictures := [file for file in files_under(place) if file.suffix.lower() in STILLS]:
        return pictures
    raise InputError(f"{place}: no pictures there")
