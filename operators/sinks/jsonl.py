"""JSON Lines: one line for each frame."""

import json

from foveate.operators.frame import Result
from foveate.operators.sinks.text import PIXELS, SCORE, SECONDS, Format, rows

_DETECTION = f'{{"box":[{PIXELS},{PIXELS},{PIXELS},{PIXELS}],"score":{SCORE},"label":%s}}'


class JsonLines(Format):
    def records(self, result: Result, number: int) -> list[str]:
        place, found = result.place, result.detections
        labels = [json.dumps(name) for name in found.names]
        detections = ",".join(_DETECTION % row for row in rows(found, found.boxes, labels))
        time = "null" if place.time is None else SECONDS % place.time
        unverified = f',"unverified":{result.unverified}' if result.unverified else ""
        return [
            f'{{"source":{json.dumps(place.source)},"frame":{place.frame},"time":{time},'
            f'"model":{json.dumps(result.model)},"detections":[{detections}]{unverified}}}\n'
        ]
