"""COCO results: a list with one entry for each object."""

import json
from collections.abc import Mapping

import numpy as np

from foveate.operators.detections import extents
from foveate.operators.frame import Result
from foveate.operators.sinks.text import PIXELS, SCORE, Format, rows

_OBJECT = f'"bbox":[{PIXELS},{PIXELS},{PIXELS},{PIXELS}],"score":{SCORE},%s}}'


class CocoResults(Format):
    """`categories` are those of the COCO file that is the input, if one is."""

    header = "["
    separator = ","
    footer = "\n]\n"

    def __init__(self, categories: Mapping[str, int] | None = None) -> None:
        self._categories = categories

    def records(self, result: Result, number: int) -> list[str]:
        place, found = result.place, result.detections
        image: dict[str, object] = {"image_id": place.image_id}
        if self._categories is None:
            image = {"image_id": number + 1, "file_name": place.source}
            if place.time is not None:
                image["frame"] = place.frame
        opening = f"\n{{{_members(image)},"
        boxes = np.hstack([found.boxes[:, :2], extents(found.boxes)])
        labels = [_members(self._category(*entry)) for entry in enumerate(found.names)]
        return [opening + _OBJECT % row for row in rows(found, boxes, labels)]

    def _category(self, index: int, name: str) -> dict[str, object]:
        """A class that the input does not list gets an id after all of those that it does."""
        known = self._categories or {}
        any_case = {listed.casefold(): key for listed, key in known.items()}
        key = known.get(name, any_case.get(name.casefold()))
        if key is not None:
            return {"category_id": key}
        return {"category_id": max(known.values(), default=0) + 1 + index, "label": name}


def _members(fields: Mapping[str, object]) -> str:
    return json.dumps(fields, separators=(",", ":"))[1:-1]
