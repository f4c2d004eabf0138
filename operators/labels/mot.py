"""MOTChallenge text: frame (from 1), id, left, top, width, height, flag, and perhaps a class."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from foveate.operators.labels.document import Document
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import UNNAMED, Shape, Sheet, is_number, numbers, whole_number
from foveate.stream.protocols import InputError

COLUMN_COUNTS = (6, 7, 9, 10)
WITH_CLASS = 9
"""Nine columns end in class and visibility; ten end in a position on the ground."""
FLAG, CLASS, VISIBILITY = 6, 7, 8


def recognise(document: Document) -> bool:
    cells = _cells(document.first_line)
    is_detector_output = document.path.match("det/det.txt")
    return len(cells) in COLUMN_COUNTS and all(map(is_number, cells)) and not is_detector_output


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    path = document.path
    class_list = path.with_name("labels.txt")
    names = Document(class_list).names if class_list.is_file() and class_list != path else {}
    rows = [(where, numbers(where, _cells(line))) for where, line in document.lines]
    in_use = {row[CLASS] for _, row in rows if len(row) == WITH_CLASS and row[FLAG]}
    frames: dict[int, list[Shape]] = defaultdict(list)
    for where, row in rows:
        if len(row) != len(rows[0][1]):
            raise InputError(f"{where}: has {len(row)} columns, unlike the first line")
        shape = Shape.cornered(where, UNNAMED, row[2:FLAG])
        if row[FLAG : FLAG + 1] == [0] or row[VISIBILITY:] == [0]:
            shape = replace(shape, name=None, ignored=True)
        elif len(row) == WITH_CLASS and (names or len(in_use) > 1):
            number = whole_number(where, row[CLASS], least=1)
            if names and number - 1 not in names:
                raise InputError(f"{where}: {class_list} has no class {number}")
            shape = replace(shape, name=names.get(number - 1, str(number)))
        frames[whole_number(where, row[0], least=1) - 1].append(shape)
    locate = finder.footage(path, "", counts_from=1)
    for index, shapes in sorted(frames.items()):
        picture, frame = locate(index)
        yield Sheet(path, picture, shapes, frame=frame)


def _cells(line: str) -> list[str]:
    return line.rstrip(",").split(",")
