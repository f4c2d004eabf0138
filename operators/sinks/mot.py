"""MOTChallenge text: frame (from 1), track, left, top, width, height, score, and three blanks."""

from pathlib import Path

import numpy as np

from foveate.operators.detections import extents
from foveate.operators.frame import Result
from foveate.operators.sinks.spool import Spool
from foveate.operators.sinks.text import PIXELS, SCORE, Format, TextSink
from foveate.stream.protocols import State

LONGEST_GAP = 4.0
"""Seconds."""
_ROW = f"%d,%d,{PIXELS},{PIXELS},{PIXELS},{PIXELS},{SCORE},-1,-1,-1\n"


class MotText(TextSink):
    """The format describes whole paths, hidden or not, so a track's gaps are filled in.

    Those rows are interpolated, have the lower score of the gap's two ends, and come at its end.
    """

    def __init__(self, output: Path) -> None:
        self._paths = _Paths()
        super().__init__(self._paths, Spool(output))

    def open(self, state: State) -> None:
        text, latest = state or (None, ())
        self._paths.latest = {track: (time, row) for track, time, row in latest}
        super().open(text)

    def commit(self) -> State:
        return [super().commit(), [[track, *seen] for track, seen in self._paths.latest.items()]]


class _Paths(Format):
    def __init__(self) -> None:
        self.latest: dict[int, tuple[float, list[float]]] = {}
        """Each recent track's last time and row."""

    def records(self, result: Result, number: int) -> list[str]:
        found, frame, now = result.detections, result.place.frame + 1, result.place.time
        assert found.tracks is not None
        assert now is not None
        self.latest = {
            key: seen for key, seen in self.latest.items() if now - seen[0] <= LONGEST_GAP
        }
        columns = found.tracks, found.boxes[:, :2], extents(found.boxes), found.scores
        rows = []
        for track, *rest in np.column_stack(columns).tolist():
            row = [frame, track, *rest]
            if seen := self.latest.get(track):
                rows += _between(seen[1], row)
            rows.append(row)
            self.latest[track] = now, row
        return [_ROW % tuple(row) for row in rows]


def _between(first: list[float], last: list[float]) -> list[list[float]]:
    frames = range(int(first[0]), int(last[0]) + 1)
    boxes = np.linspace(first[2:6], last[2:6], len(frames)).tolist()
    score = min(first[6], last[6])
    return [[frame, last[1], *box, score] for frame, box in zip(frames, boxes, strict=True)][1:-1]
