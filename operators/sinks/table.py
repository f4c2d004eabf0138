"""CSV: one row for each object."""

import numpy as np

from foveate.operators.detections import centres
from foveate.operators.frame import Result
from foveate.operators.sinks.geography import to_degrees
from foveate.operators.sinks.text import DEGREES, PIXELS, SCORE, SECONDS, Format, rows, with_tracks
from foveate.stream.protocols import InputError

_COLUMNS = "source,frame,time,model,x0,y0,x1,y1,longitude,latitude,score,label"
_BOX = ",".join([PIXELS] * 4)
_FORMULA_SIGNS = ("=", "+", "-", "@")


class Table(Format):
    def __init__(self, tracks: bool = False) -> None:
        self.header = _COLUMNS + ",track" * tracks + "\n"

    def records(self, result: Result, number: int) -> list[str]:
        place, found = result.place, result.detections
        time = (place.acquired or "") if place.time is None else SECONDS % place.time
        opening = f"{text_cell(place.source)},{place.frame},{time},{text_cell(result.model)},"
        try:
            geometry = np.hstack([found.boxes, to_degrees(centres(found.boxes), place)])
            template = f"{_BOX},{DEGREES},{DEGREES},{SCORE},%s"
        except InputError:
            geometry, template = found.boxes, f"{_BOX},,,{SCORE},%s"
        labels = [text_cell(name) for name in found.names]
        objects = (opening + template % row for row in rows(found, geometry, labels))
        return [text + "\n" for text in with_tracks(objects, found, ",")]


def text_cell(text: str) -> str:
    return '"' + no_formula(text).replace('"', '""') + '"'


def no_formula(text: str) -> str:
    """With a leading apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
