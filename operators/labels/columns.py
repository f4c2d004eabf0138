"""What the header of a table of labels means."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from foveate.operators.labels import maps
from foveate.operators.labels.sheet import Shape
from foveate.stream.protocols import InputError

MakeShape: TypeAlias = Callable[[str, str, Sequence[float]], Shape]

SPELLINGS = {
    "picture": "image imagepath imagename imagefile imagefilename img imgpath imgname file "
    "filename filepath path picture photo",
    "picture id": "imageid imgid",
    "class": "label labelname class classname classlabel category categoryname",
    "kind": "species type name object",
    "class id": "classid categoryid labelid",
    "left": "xmin minx left xtl bboxx bboxleft bbleft bboxxmin",
    "top": "ymin miny top ytl bboxy bboxtop bbtop bboxymin",
    "right": "xmax maxx right xbr bboxxmax",
    "bottom": "ymax maxy bottom ybr bboxymax",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "width": "w width bboxw bboxwidth boxwidth bbwidth",
    "height": "h height bboxh bboxheight boxheight bbheight",
    "picture width": "imagewidth imgwidth",
    "picture height": "imageheight imgheight",
    "latitude": "lat latitude northing",
    "longitude": "lon lng long longitude easting",
    **{name: name for name in ("x", "y", "frame")},
    **{f"{axis}{number}": f"{axis}{number}" for axis in "xy" for number in range(5)},
}
MEANINGS = {word: meaning for meaning, words in SPELLINGS.items() for word in words.split()}
GEOMETRIES: dict[str, MakeShape] = {
    "left top right bottom": Shape.between,
    "x1 y1 x2 y2 x3 y3 x4 y4": Shape.around,
    "x0 y0 x1 y1 x2 y2 x3 y3": Shape.around,
    "x0 y0 x1 y1": Shape.between,
    "x1 y1 x2 y2": Shape.between,
    "left top width height": Shape.cornered,
    "x0 y0 width height": Shape.cornered,
    "x1 y1 width height": Shape.cornered,
    "cx cy width height": Shape.centred,
    "x y": Shape.point,
    "cx cy": Shape.point,
}
"""The sets of columns that place an object. The first that a header has is used."""
PLACES = {meaning for columns in GEOMETRIES for meaning in columns.split()}
PLACES |= {"latitude", "longitude"}


def is_header(cells: list[str]) -> bool:
    return len(PLACES.intersection(map(_meaning, cells))) > 1


def _meaning(cell: str) -> str | None:
    return MEANINGS.get(re.sub(r"[(\[](px|pixels?)[)\]]|_px$|[\W_]", "", cell.strip().lower()))


@dataclass(frozen=True)
class Header:
    where: str
    cells: list[str]

    @cached_property
    def meanings(self) -> list[str | None]:
        return list(map(_meaning, self.cells))

    def columns(self, meanings: Sequence[str]) -> list[int]:
        """The column for each of these meanings that the header has."""
        found = []
        for meaning in meanings:
            matches = [index for index, other in enumerate(self.meanings) if other == meaning]
            if len(matches) > 1:
                first, second = (self.cells[index] for index in matches[:2])
                raise InputError(
                    f"{self.where}: both {first!r} and {second!r} could be the {meaning}; "
                    "rename or remove one"
                )
            found += matches
        return found

    def geometry(self) -> tuple[list[int], MakeShape]:
        """The columns that place an object, and how."""
        present = set(self.meanings)
        names = next((names for names in GEOMETRIES if present >= set(names.split())), None)
        if names is None and {"latitude", "longitude"} <= present:
            raise InputError(f"{self.where}: {maps.REFUSAL}")
        if names is None:
            raise InputError(
                f"{self.where}: needs xmin, ymin, xmax and ymax, or x and y for points"
            )
        if names == "x y" and {"width", "height"} <= present:
            raise InputError(
                f"{self.where}: 'x' and 'y' could be a box's corner or its centre; "
                "rename them to left and top, or to cx and cy"
            )
        return self.columns(names.split()), GEOMETRIES[names]
