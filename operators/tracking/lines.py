"""Counting lines."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from foveate.operators.tracking.notices import Event
from foveate.operators.tracking.sighting import Moment, Point, Sighting
from foveate.stream.protocols import State


@dataclass(frozen=True)
class Line:
    """To someone who walks from `start` to `end` in the picture, `in` is from left to right."""

    name: str
    start: Point
    end: Point
    classes: tuple[str, ...] | None = None


class LineWatch:
    """An object has crossed only when it is clear of the line, so one that stands on it has not."""

    def __init__(self, line: Line, state: State = None) -> None:
        self.line = line
        totals, clear = state or ({"in": 0, "out": 0}, [])
        self._totals: dict[str, int] = dict(totals)
        self._clear_at: dict[int, Point] = {track: (x, y) for track, x, y in clear}

    def save(self) -> State:
        return [self.counts(), [[track, *point] for track, point in self._clear_at.items()]]

    def counts(self) -> dict[str, int]:
        return dict(self._totals)

    def see(self, sightings: Sequence[Sighting], now: Moment) -> Iterator[Event]:
        line = self.line
        across, down = (abs(b - a) for a, b in zip(line.start, line.end, strict=True))
        for seen in sightings:
            side = _side(line.start, line.end, seen.point)
            clear = abs(side) > down * seen.margin[0] + across * seen.margin[1]
            if not clear or (line.classes and seen.label not in line.classes):
                continue
            before = self._clear_at.setdefault(seen.track, seen.point)
            changed = (_side(line.start, line.end, before) > 0) != (side > 0)
            if changed and not (seen.confirmed and seen.shot):
                continue  # It counts once the object is certain.
            self._clear_at[seen.track] = seen.point
            ends = _side(before, seen.point, line.start) * _side(before, seen.point, line.end)
            if changed and ends <= 0:
                yield self._count("in" if side > 0 else "out", seen, now)

    def keep_only(self, followed: Collection[int]) -> None:
        self._clear_at = {track: at for track, at in self._clear_at.items() if track in followed}

    def _count(self, direction: str, seen: Sighting, now: Moment) -> Event:
        assert seen.shot is not None
        self._totals[direction] += 1
        return Event.of(
            "cross",
            now.stream,
            now.time,
            (now.source, self.line.name, seen.track, now.time),
            seen.shot.crop,
            source=now.source,
            line=self.line.name,
            direction=direction,
            track=seen.track,
            count=self._totals[direction],
            **seen.shot.fields,
        )


def _side(start: Point, end: Point, point: Point) -> float:
    """Above zero on the right of the way from `start` to `end`, with y pointing down."""
    (x0, y0), (x1, y1), (x, y) = start, end, point
    return (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
