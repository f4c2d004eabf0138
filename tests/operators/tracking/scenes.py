"""Detections of made-up objects, and a way to run them through an operator."""

import json
from dataclasses import replace

import numpy as np

from foveate.operators.detections import Detections, boxes_around
from foveate.operators.frame import Place, Result
from foveate.operators.tracking.notices import Counts, Event

SIZE = (1000, 500)
EXTENT = np.array([40.0, 40.0])
NAMES = ("car", "person")


def frame(time, *objects, size=SIZE, source="camera"):
    """Each object is (x, y), then perhaps a score and a class. Its crop is its score as text."""
    rows = np.array([(*each, 0.9, 0)[:4] if len(each) < 3 else (*each, 0)[:4] for each in objects])
    rows, zoom = rows.reshape(-1, 4), size[0] / SIZE[0]
    crops = np.array([str(score).encode() for score in rows[:, 2]], object)
    boxes = boxes_around(rows[:, :2], EXTENT) * zoom
    found = Detections(boxes, rows[:, 2], rows[:, 3].astype(np.int64), NAMES, crops)
    place = replace(Place.whole(source, size), frame=round(time * 10), time=float(time))
    return Result(place, found, "m.1")


def film(start, end, *paths, rate=10):
    """A path gives an object at each time, or None while it is hidden."""
    times = np.arange(round(start * rate), round(end * rate)) / rate
    return [frame(time, *filter(None, (path(time) for path in paths))) for time in times]


def run(operator, frames):
    return [output for each in frames for output in operator.process(each)]


def reborn(operator):
    """Go through what a ledger does to a state."""
    operator.restore(json.loads(json.dumps(operator.save())))
    return operator


def ids(outputs):
    return [each.detections.tracks.tolist() for each in outputs if isinstance(each, Result)]


def events(outputs):
    return [each.fields for each in outputs if isinstance(each, Event)]


def story(outputs):
    return [each.get("reason") or each.get("direction") or each["type"] for each in events(outputs)]


def counts(outputs):
    return [each for each in outputs if isinstance(each, Counts)]
