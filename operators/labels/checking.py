"""The step that every format shares: labels as written become labels checked against pixels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from foveate.operators.detections import Floats, extents, intersection, sizes
from foveate.operators.geography import pixel_metres
from foveate.operators.imagery import Length
from foveate.operators.labels.dataset import LabelledImage, Labels
from foveate.operators.labels.sheet import Shape, Sheet, class_name, size_text
from foveate.operators.sources.formats import PHOTO_SUFFIXES, is_video
from foveate.operators.sources.pictures import open_scene, picture_size
from foveate.stream.protocols import InputError

POINT_REACH = 0.75
"""Of an object's size."""
QUARTER_TURNS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}
"""For each EXIF orientation that swaps x and y: whether x and y are then mirrored."""


def checked(
    path: Path,
    sheets: Sequence[Sheet],
    size: Length | None,
    classes: Sequence[str] | None,
    needs_objects: bool = True,
) -> Labels:
    _check_each_picture_occurs_once(sheets)
    sheets = [replace(sheet, shapes=list(map(_tidy, sheet.shapes))) for sheet in sheets]
    shapes = [shape for sheet in sheets for shape in sheet.shapes]
    background = sheets and not needs_objects and all(shape.ignored for shape in shapes)
    names = () if background else _names(path, shapes, classes)
    indices = {name: index for index, name in enumerate(names)}
    measure = cache(picture_size)
    images = tuple(_image(sheet, measure(sheet.picture), indices, size) for sheet in sheets)
    points = all(shape.is_point for shape in shapes)
    if points:
        images = tuple(replace(image, within=_reach(image.boxes)) for image in images)
    return Labels(path, names, images, sheets[0].category_ids, points=points)


def _reach(boxes: Floats) -> float | None:
    return POINT_REACH * float(sizes(boxes[0])) if len(boxes) else None


def _check_each_picture_occurs_once(sheets: Sequence[Sheet]) -> None:
    seen: dict[tuple[Path, int | None], Sheet] = {}
    for sheet in sheets:
        first = seen.setdefault((sheet.picture.resolve(), sheet.frame), sheet)
        if first is not sheet:
            raise InputError(f"{sheet.source}: {sheet.picture} is already listed by {first.source}")


def _tidy(shape: Shape) -> Shape:
    if shape.name is None:
        return shape
    name = class_name(shape.name)
    if not name:
        raise InputError(f"{shape.where}: the class has no name")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise InputError(f"{shape.where}: the class {name!r} holds a character that is not text")
    return replace(shape, name=name)


def _names(path: Path, shapes: list[Shape], classes: Sequence[str] | None) -> tuple[str, ...]:
    first_use = {s.name: s.where for s in reversed(shapes) if s.name and not s.ignored}
    if not first_use:
        raise InputError(f"{path}: holds no boxes")
    asked = set(map(class_name, classes or ()))
    if unknown := sorted(asked - first_use.keys()):
        known = ", ".join(map(repr, sorted(first_use)))
        raise InputError(f"{path}: has no class {unknown[0]!r}; its classes are {known}")
    names = sorted(asked or first_use)
    spellings = {_bare(name): name for name in names}
    for name, where in first_use.items():
        other = spellings.get(_bare(name), name)
        if other != name and name not in asked:
            raise InputError(
                f"{where}: the class {name!r} is spelled {other!r} in {first_use[other]}; "
                "use one spelling, or name both with --classes if they differ"
            )
    return tuple(names)


def _bare(name: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", name).casefold()


def _image(
    sheet: Sheet, upright: tuple[int, int], indices: dict[str, int], size: Length | None
) -> LabelledImage:
    if is_video(sheet.picture) and sheet.frame is None:
        raise InputError(f"{sheet.source}: {sheet.picture} is a video, where a still is needed")
    objects = [shape for shape in sheet.shapes if shape.name in indices and not shape.ignored]
    ignored = [shape for shape in sheet.shapes if shape.ignored]
    boxes, regions = np.split(_placed(sheet, objects + ignored, upright, size), [len(objects)])
    outside = intersection(boxes, np.array([0, 0, *upright])) == 0
    for row in np.flatnonzero(outside):
        corners = ", ".join(f"{value:g}" for value in boxes[row])
        cause = f"lies outside {sheet.picture.name}, which is {size_text(upright)}"
        if extents(boxes[row]).min() <= 0:
            cause = "is empty, or its corners are the wrong way round"
        raise InputError(f"{objects[row].where}: the box ({corners}) {cause}")
    return LabelledImage(
        sheet.picture,
        boxes,
        np.array([indices[str(shape.name)] for shape in objects], np.int64),
        ignored=regions,
        ignored_names=tuple(shape.name for shape in ignored),
        known=sheet.known,
        frame=sheet.frame,
        image_id=sheet.image_id,
    )


def _placed(
    sheet: Sheet, shapes: list[Shape], upright: tuple[int, int], size: Length | None
) -> Floats:
    """The shapes as boxes in the picture's upright pixels."""
    boxes = np.array([shape.box for shape in shapes], float).reshape(-1, 4)
    if sheet.fractions:
        boxes *= np.tile(upright, 2)
    if points := [row for row, shape in enumerate(shapes) if shape.is_point]:
        if size is None:
            where = shapes[points[0]].where
            raise InputError(f"{where}: a point has no size; give one, such as --size 20px or 8m")
        sides = _sides(size, sheet.picture)
        boxes[points] += np.concatenate([-sides, sides]) / 2
    if sheet.declared_size is None or sheet.declared_size == upright:
        return boxes
    turn = _quarter_turn(sheet.picture) if sheet.declared_size == upright[::-1] else None
    if turn is None:
        raise InputError(
            f"{sheet.source}: the labels were drawn on {size_text(sheet.declared_size)} pixels, "
            f"but {sheet.picture} is {size_text(upright)}"
        )
    corners = boxes.reshape(-1, 2, 2)[..., ::-1]
    return np.where(turn, upright - corners[:, ::-1], corners).reshape(-1, 4)


def _sides(size: Length, picture: Path) -> Floats:
    """Pixels across and down, which differ where they are not square on the ground."""
    metres = None
    if size.on_the_ground and not is_video(picture):
        scene = open_scene(picture)
        metres = pixel_metres(scene.georeference, scene.size)
    return np.array(
        [size.in_pixels(side, picture) for side in ([None] * 2 if metres is None else metres)]
    )


def _quarter_turn(picture: Path) -> tuple[bool, bool] | None:
    if picture.suffix.lower() not in PHOTO_SUFFIXES:
        return None
    with Image.open(picture) as image:
        return QUARTER_TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
