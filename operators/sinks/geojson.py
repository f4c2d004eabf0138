"""GeoJSON by RFC 7946: one polygon for each object, in longitude and latitude."""

import json

import numpy as np

from foveate.operators.detections import Floats, centres
from foveate.operators.frame import Place, Result
from foveate.operators.sinks.geography import HALF_TURN, to_degrees, wrap
from foveate.operators.sinks.text import DEGREES, SCORE, Format

_CORNERS = [[0, 1], [0, 3], [2, 3], [2, 1]]
_POINT = f"[{DEGREES},{DEGREES}]"
_POLYGON = f'{{"type":"Polygon","coordinates":[[{",".join([_POINT] * 5)}]]}}'
_FEATURE = (
    f'\n{{"type":"Feature","geometry":%s,"properties":{{"label":%s,"score":{SCORE},"source":%s}}}}'
)
_EAST = (2 * HALF_TURN, 0)
_LAST_DIGIT = 1e-8


class GeoJson(Format):
    header = '{"type":"FeatureCollection","features":['
    separator = ","
    footer = "\n]}\n"

    def records(self, result: Result, number: int) -> list[str]:
        found = result.detections
        rings = _rings(found.boxes, result.place)
        shapes = [_POLYGON % tuple(ring) for ring in rings.reshape(-1, 10).tolist()]
        for index in np.flatnonzero(rings[..., 0].max(axis=1) > HALF_TURN + _LAST_DIGIT):
            shapes[index] = _across_date_line(rings[index])
        labels = [json.dumps(name) for name in found.names]
        source = json.dumps(result.place.source)
        objects = zip(shapes, found.classes.tolist(), found.scores.tolist(), strict=True)
        return [_FEATURE % (shape, labels[kind], score, source) for shape, kind, score in objects]


def _rings(boxes: Floats, place: Place) -> Floats:
    """(objects, 5, 2), closed and anticlockwise. One on the date line runs on past 180° east."""
    points = to_degrees(np.hstack([centres(boxes)[:, None], boxes[:, _CORNERS]]), place)
    centre, rings = points[:, :1], points[:, [1, 2, 3, 4, 1]]
    rings[..., 0] = centre[..., 0] + wrap(rings[..., 0] - centre[..., 0])
    rings[rings[..., 0].min(axis=1) < -HALF_TURN - _LAST_DIGIT] += _EAST
    first, second = rings[:, 2] - rings[:, 0], rings[:, 3] - rings[:, 1]
    clockwise = first[:, 0] * second[:, 1] < first[:, 1] * second[:, 0]
    rings[clockwise] = rings[clockwise, ::-1]
    return rings


def _across_date_line(ring: Floats) -> str:
    halves = _half(ring, side=-1), _half(ring, side=1) - _EAST
    polygons = ",".join(f"[[{','.join(_POINT % tuple(xy) for xy in half)}]]" for half in halves)
    return f'{{"type":"MultiPolygon","coordinates":[{polygons}]}}'


def _half(ring: Floats, side: int) -> Floats:
    """The closed part of a convex ring west (-1) or east (1) of the date line."""
    depths = side * (ring[:, 0] - HALF_TURN)
    kept = []
    for start, stop, before, after in zip(ring, ring[1:], depths, depths[1:], strict=False):
        if before >= 0:
            kept.append(start)
        if before * after < 0:
            kept.append(start + (stop - start) * before / (before - after))
    return np.array([*kept, kept[0]])
