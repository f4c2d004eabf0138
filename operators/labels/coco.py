"""COCO: one JSON file of images, categories and annotations."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import FiniteFloat

from foveate.operators.labels.document import Document, Name, blaming
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import Shape, Sheet, class_name, declared_size
from foveate.stream.protocols import InputError


@dataclass
class _Image:
    id: int | str
    file_name: str
    width: FiniteFloat | None = None
    height: FiniteFloat | None = None


@dataclass
class _Category:
    id: int
    name: Name


@dataclass
class _Annotation:
    image_id: int | str
    category_id: int
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool | None = None


@dataclass
class _Contents:
    images: list[_Image]
    categories: list[_Category] = field(default_factory=list)
    annotations: list[_Annotation] = field(default_factory=list)


def recognise(document: Document) -> bool:
    return document.suffix == ".json" and document.has_key("images")


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    path, contents = document.path, _contents(document)
    names = {category.id: category.name for category in contents.categories}
    shapes: dict[str, list[Shape]] = {str(image.id): [] for image in contents.images}
    for index, row in enumerate(contents.annotations):
        where = f"{path}, annotations.{index}"
        if str(row.image_id) not in shapes:
            raise InputError(f"{where}: no image has the id {row.image_id!r}")
        if row.category_id not in names:
            raise InputError(f"{where}: no category has the id {row.category_id}")
        shape = Shape.cornered(where, names[row.category_id], row.bbox)
        shapes[str(row.image_id)].append(replace(shape, ignored=True) if row.iscrowd else shape)
    category_ids = _category_ids(contents)
    for image in contents.images:
        yield Sheet(
            path,
            finder.named(path, image.file_name),
            shapes[str(image.id)],
            declared_size(str(path), image.width, image.height),
            image_id=image.id,
            category_ids=category_ids,
        )


def coco_images(path: Path) -> list[tuple[Path, int | str]]:
    """The pictures that a COCO file lists, each with its id. It need have no boxes."""
    finder = Finder()
    with blaming(path):
        images = _contents(Document(path)).images
        return [(finder.named(path, image.file_name), image.id) for image in images]


def coco_categories(path: Path) -> dict[str, int]:
    """The id of each class that a COCO file lists."""
    with blaming(path):
        return _category_ids(_contents(Document(path)))


def _category_ids(contents: _Contents) -> dict[str, int]:
    # Roboflow lists a parent category, often under a class's name. The id in use wins.
    used = {row.category_id for row in contents.annotations}
    rows = sorted(contents.categories, key=lambda category: category.id in used)
    return {class_name(category.name): category.id for category in rows}


def _contents(document: Document) -> _Contents:
    if not recognise(document):
        raise InputError(f"{document.path}: not a COCO file, which lists its 'images'")
    contents = document.validated(_Contents, document.json)
    for kind, rows in (("images", contents.images), ("categories", contents.categories)):
        for identifier, count in Counter(str(row.id) for row in rows).most_common(1):
            if count > 1:
                raise InputError(f"{document.path}: {count} {kind} have the id {identifier!r}")
    return contents
