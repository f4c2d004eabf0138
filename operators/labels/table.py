"""CSV: a header, then a box or a point in each row."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

from foveate.operators.labels.columns import Header, is_header
from foveate.operators.labels.document import Document
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import (
    LARGEST_FRACTION,
    UNNAMED,
    Shape,
    Sheet,
    declared_size,
    number,
)
from foveate.stream.protocols import InputError

Row: TypeAlias = tuple[str, list[str]]
"""Its place for messages, and its cells."""

SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 50
MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")


def recognise(document: Document) -> bool:
    return _split(document) is not None


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    path = document.path
    if not (split := _split(document)):
        raise InputError(f"{path}: needs a header such as image,xmin,ymin,xmax,ymax,label")
    separator, header, body = split
    rows = [_fitted(row, header) for row in body if row[1] != header.cells]
    places, make_shape = header.geometry()
    pictures = header.columns(["picture"]) or header.columns(["picture id", "frame"])
    names = header.columns(["class"]) or header.columns(["kind"]) or header.columns(["class id"])
    to_number = _number_reader([cells[i] for _, cells in rows for i in places], separator)

    shapes: dict[str, list[Shape]] = defaultdict(list)
    sizes = {}
    for where, cells in rows:
        picture = cells[pictures[0]] if pictures else ""
        if pictures and not picture:
            raise InputError(f"{where}: names no picture")
        found = shapes[picture]
        if any(cells[index] for index in places + names):  # Else the row lists a background.
            values = [to_number(where, cells[index]) for index in places]
            found.append(make_shape(where, cells[names[0]] if names else UNNAMED, values))
            if len(found) == 1:
                sizes[picture] = _picture_size(header, places, (where, cells), found[0])
    corners = [value for found in shapes.values() for shape in found for value in shape.box]
    fractions = max(corners, default=0) <= LARGEST_FRACTION
    for picture, found in shapes.items():
        located = finder.named(path, picture) if pictures else finder.namesake(path)
        yield Sheet(path, located, found, sizes.get(picture), fractions)


def _split(document: Document) -> tuple[str, Header, Iterator[Row]] | None:
    """The separator that reveals a header, that header, and the rows below it."""
    for separator in SEPARATORS:
        lines = io.StringIO(document.text)
        for count, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
            if is_header(line.split(separator)):
                rows = _rows(document.path, chain([line], lines), separator, count)
                return separator, Header(*next(rows)), rows
    return None


def _rows(path: Path, lines: Iterable[str], separator: str, first: int) -> Iterator[Row]:
    # Unless it is strict, the reader lets one stray quote swallow every later row.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    where = f"{path}, line {first}"
    try:
        for written in reader:
            if any(cells := [cell.strip() for cell in written]):
                yield where, cells
            where = f"{path}, line {first + reader.line_num}"
    except csv.Error as error:
        raise InputError(f"{where}: {error}; look for a stray quote") from error


def _fitted(row: Row, header: Header) -> Row:
    where, cells = row
    count = len(header.cells)
    if any(cells[count:]):
        raise InputError(f"{where}: has {len(cells)} cells, but the header has {count}")
    return where, cells + [""] * (count - len(cells))


def _number_reader(written: list[str], separator: str) -> Callable[[str, str], float]:
    """1,234 is a decimal only if the file's other numbers show that its decimal mark is a comma."""
    plain = "".join(cell for cell in written if not MAYBE_THOUSANDS.fullmatch(cell))
    decimal_marks = set(plain) & set(".,") or ({"."} if separator != ";" else set())

    def to_number(where: str, cell: str) -> float:
        if (match := MAYBE_THOUSANDS.fullmatch(cell)) and match[1] not in decimal_marks:
            raise InputError(
                f"{where}: {cell!r} could be a decimal or in the thousands; "
                "write numbers without thousands separators, and decimals with a fourth digit"
            )
        return number(where, re.sub(r"^(-?\d*),(\d+)$", r"\1.\2", cell))

    return to_number


def _picture_size(
    header: Header, places: list[int], row: Row, shape: Shape
) -> tuple[float, float] | None:
    """Beside corners, `width` and `height` are the picture's, unless they merely repeat the box."""
    where, cells = row
    columns = header.columns(["picture width", "picture height"])
    columns = columns or [i for i in header.columns(["width", "height"]) if i not in places]
    if len(columns) != 2:
        return None
    size = declared_size(where, *(cells[index].replace(",", ".") for index in columns))
    x0, y0, x1, y1 = shape.box
    return size if size and max(abs(x1 - x0 - size[0]), abs(y1 - y0 - size[1])) > 1 else None
