"""JSON Lines: one line for each frame."""

import json

from foveate.operators.frame import Result
from foveate.operators.sinks.text import PIXELS, SCORE, SECONDS, Format, rows, with_tracks

_DETECTION = f'{{"box":[{PIXELS},{PIXELS},{PIXELS},{PIXELS}],"score":{SCORE},"label":%s'


class JsonLines(Format):
    def records(self, result: Result, number: int) -> list[str]:
        found = result.detections
        labels = [json.dumps(name) for name in found.names]
        objects = (_DETECTION % row for row in rows(found, found.boxes, labels))
        detections = ",".join(text + "}" for text in with_tracks(objects, found, ',"track":'))
        comma = "," if result.earlier and detections else ""
        return [_opening(result) * result.opens + comma + detections + _end(result) * result.closes]


def _opening(result: Result) -> str:
    place = result.place
    time = "null" if place.time is None else SECONDS % place.time
    acquired = f'"acquired":"{place.acquired}",' if place.acquired else ""
    return (
        f'{{"source":{json.dumps(place.source)},"frame":{place.frame},"time":{time},{acquired}'
        f'"model":{json.dumps(result.model)},"detections":['
    )


def _end(result: Result) -> str:
    unverified = f',"unverified":{result.unverified}' if result.unverified else ""
    failure = f',"incomplete":{json.dumps(result.failure)}' if result.failure else ""
    fault = f',"fault":"{result.place.fault}"' if result.place.fault else ""
    return f"]{unverified}{failure}{fault}}}\n"
