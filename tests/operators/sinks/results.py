"""Results for tests to write."""

from dataclasses import replace

import numpy as np

from foveate.operators.detections import Detections
from foveate.operators.frame import Attention, Georeference, Place, Result

NAMES = ("car", "person")
DEGREES = Georeference((0.001, 0, 10, 0, -0.001, 50), "EPSG:4326")


def result(boxes=((10, 20, 30, 44),), names=NAMES, **place):
    count = len(boxes)
    found = Detections(
        np.array(boxes, float).reshape(-1, 4),
        np.linspace(0.9, 0.5, count),
        np.arange(count) % len(names),
        names,
        np.array([f"crop of {box}".encode() for box in boxes], object),
    )
    attention = Attention(np.full((6, 8), count, np.uint8), cell=8.0)
    place = replace(Place.whole("scene.tif", (64, 48)), **place)
    return Result(place, found, "m.1", attention=attention)


def series(count, seed=0):
    random = np.random.default_rng(seed)
    corners = [random.uniform(0, 30, (number % 3, 2)) for number in range(count)]
    return [
        result(np.hstack([low, low + 12]), frame=number, time=number / 10, georeference=DEGREES)
        for number, low in enumerate(corners)
    ]


def write_all(sink, results):
    sink.open(None)
    try:
        for each in results:
            sink.write(each)
        sink.commit()
        sink.finish()
    finally:
        sink.close()
