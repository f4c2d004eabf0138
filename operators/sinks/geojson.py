"""GeoJSON by RFC 7946: one polygon for each object, in longitude and latitude."""

import json
from pathlib import Path

import shapely

from foveate.operators.atomic import writing
from foveate.operators.frame import Result
from foveate.operators.sinks.geography import footprint, outlines
from foveate.operators.sinks.spool import Log, Spool, hidden_beside
from foveate.operators.sinks.text import SCORE, Format, TextSink
from foveate.stream.protocols import State

_FEATURE = f'\n{{"type":"Feature","geometry":%s,"properties":{{"label":%s,"score":{SCORE},%s}}}}'
_BETWEEN = b'\n],"scenes":['
_END = b"\n]}\n"


class _Objects(Format):
    header = '{"type":"FeatureCollection","features":['
    separator = ","

    def records(self, result: Result, number: int) -> list[str]:
        found, place = result.detections, result.place
        labels = [json.dumps(name) for name in found.names]
        scene = f'"source":{json.dumps(place.source)},"time":{json.dumps(place.acquired)}'
        shapes = map(shapely.to_geojson, outlines(result))
        objects = zip(shapes, found.classes.tolist(), found.scores.tolist(), strict=True)
        return [_FEATURE % (shape, labels[kind], score, scene) for shape, kind, score in objects]


class GeoJson(TextSink):
    """After the features comes a member `scenes`, with the ground that each scene observed."""

    def __init__(self, output: Path) -> None:
        super().__init__(_Objects(), Spool(output))
        self._scenes = Log(hidden_beside(output.resolve(), ".scenes"))

    def open(self, state: State) -> None:
        objects, mark = state or (None, [0, 0])
        super().open(objects)
        output, path = self._file.output, self._scenes.path
        with writing(output):
            if mark[0] and not path.exists():  # The run crashed after publishing.
                with output.open("rb") as published:
                    published.seek(state[0][0][0] + len(_BETWEEN))
                    path.write_bytes(published.read(mark[0]))
        self._scenes.open(mark, b"")

    def write(self, result: Result) -> None:
        super().write(result)
        if result.closes:
            place = result.place
            scene = {"source": place.source, "time": place.acquired, "complete": not result.failure}
            ground = shapely.to_geojson(footprint(result))
            record = f'\n{json.dumps(scene)[:-1]}, "observed": {ground}}}'
            self._scenes.write(("," * (self._results > 1) + record).encode())

    def commit(self) -> State:
        return [super().commit(), self._scenes.commit()]

    def finish(self) -> None:
        if self._scenes.path.exists():
            self._file.finish(_BETWEEN + self._scenes.path.read_bytes() + _END)
            self._scenes.close()
            self._scenes.path.unlink()

    def close(self) -> None:
        super().close()
        self._scenes.close()

    def discard(self) -> None:
        super().discard()
        self._scenes.close()
        if not self._file.path.exists():  # Else both are another run's.
            self._scenes.path.unlink(missing_ok=True)
