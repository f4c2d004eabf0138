"""MOTChallenge text: frame (from 1), track, left, top, width, height, score, and three blanks."""

from foveate.operators.detections import extents
from foveate.operators.frame import Result
from foveate.operators.sinks.text import PIXELS, SCORE, Format

_ROW = f"%d,%d,{PIXELS},{PIXELS},{PIXELS},{PIXELS},{SCORE},-1,-1,-1\n"


class Mot(Format):
    def records(self, result: Result, number: int) -> list[str]:
        found = result.detections
        assert found.tracks is not None
        columns = found.tracks, *found.boxes.T[:2], *extents(found.boxes).T, found.scores
        return [_ROW % (result.place.frame + 1, *row) for row in zip(*columns, strict=True)]
