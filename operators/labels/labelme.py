"""labelme: a JSON file of shapes for each picture."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

from pydantic import Field, FiniteFloat

from foveate.operators.labels.document import Document, Name
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import Shape, Sheet, declared_size
from foveate.stream.protocols import InputError


@dataclass
class _Drawing:
    label: Name
    points: Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(min_length=1)]
    shape_type: str | None = None


@dataclass
class _Contents:
    shapes: list[_Drawing]
    picture: Annotated[str | None, Field(alias="imagePath")] = None
    width: Annotated[FiniteFloat | None, Field(alias="imageWidth")] = None
    height: Annotated[FiniteFloat | None, Field(alias="imageHeight")] = None


def recognise(document: Document) -> bool:
    return document.has_key("shapes")


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    path, contents = document.path, document.validated(_Contents, document.json)
    shapes = [
        shape
        for index, drawing in enumerate(contents.shapes)
        for shape in _shapes(f"{path}, shapes.{index}", drawing)
    ]
    size = declared_size(str(path), contents.width, contents.height)
    yield Sheet(path, finder.described(path, contents.picture or ""), shapes, size)


def _shapes(where: str, drawing: _Drawing) -> list[Shape]:
    match drawing.shape_type, drawing.points:
        case "point" | "points", points:
            return [Shape.point(where, drawing.label, point) for point in points]
        case "circle", [centre, edge]:
            diameter = 2 * math.dist(centre, edge)
            return [Shape.centred(where, drawing.label, [*centre, diameter, diameter])]
        case "circle", _:
            raise InputError(f"{where}: a circle needs its centre and one point on its edge")
    return [Shape.around(where, drawing.label, chain(*drawing.points))]
