"""Zones: one start and one end for each track that stays in one."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from foveate.operators.tracking.notices import Event, identify
from foveate.operators.tracking.sighting import Moment, Point, Shot, Sighting
from foveate.stream.protocols import State

EVERYWHERE = ((-1.0, -1.0), (2.0, -1.0), (2.0, 2.0), (-1.0, 2.0))
EDGE = 1e-4
"""Points are kept this far inside the frame, so that a zone drawn along its edge holds them."""


@dataclass(frozen=True)
class Zone:
    name: str
    polygon: tuple[Point, ...] = EVERYWHERE
    classes: tuple[str, ...] | None = None
    dwell: float = 0.5
    """Seconds in the zone before a visit starts."""
    grace: float = 2.0
    """Seconds outside it before the visit ends."""


@dataclass
class Visit:
    entered: float
    last_inside: float
    inside: bool = True
    phase: Literal["waiting", "open", "over"] = "waiting"
    id: str | None = None
    best: Shot | None = None


class ZoneWatch:
    def __init__(self, zone: Zone, state: State = None) -> None:
        self.zone = zone
        self._polygon = np.array(zone.polygon, np.float32)
        self._total: int = state[0] if state else 0
        self._visits = {
            track: Visit(**{**visit, "best": visit["best"] and Shot.restore(visit["best"])})
            for track, visit in (state[1] if state else ())
        }

    def save(self) -> State:
        visits = [
            [track, {**vars(visit), "best": visit.best and visit.best.save()}]
            for track, visit in self._visits.items()
        ]
        return [self._total, visits]

    def counts(self, followed: Collection[int]) -> dict[str, int]:
        present = sum(
            visit.phase == "open" or (visit.phase == "over" and visit.inside and track in followed)
            for track, visit in self._visits.items()
        )
        return {"present": present, "visits": self._total}

    def see(self, sightings: Sequence[Sighting], now: Moment) -> Iterator[Event]:
        for seen in sightings:
            if self.zone.classes and seen.label not in self.zone.classes:
                continue
            visit = self._visits.get(seen.track)
            if self._holds(seen.point):
                visit = self._visits.setdefault(seen.track, Visit(now.time, now.time))
                yield from self._stay(visit, seen, now)
            elif visit and visit.phase == "waiting":
                del self._visits[seen.track]
            elif visit and now.time - visit.last_inside >= self.zone.grace:
                visit.inside = False
                yield from self._end(seen.track, "left", now)

    def keep_only(
        self, followed: Collection[int], remembered: Collection[int], reason: str, now: Moment
    ) -> Iterator[Event]:
        """End the visits of tracks that are gone. Those that may return must not start again."""
        for track in [track for track in self._visits if track not in followed]:
            yield from self._end(track, reason, now)
            if track not in remembered or self._visits[track].phase == "waiting":
                del self._visits[track]

    def _holds(self, point: Point) -> bool:
        x, y = (min(max(share, EDGE), 1 - EDGE) for share in point)
        return cv2.pointPolygonTest(self._polygon, (x, y), measureDist=False) >= 0

    def _stay(self, visit: Visit, seen: Sighting, now: Moment) -> Iterator[Event]:
        visit.inside, visit.last_inside = True, now.time
        if visit.phase == "over" or seen.shot is None:
            return
        if visit.best is None or seen.shot.score > visit.best.score:
            visit.best = seen.shot
        stayed = now.time - visit.entered >= self.zone.dwell
        if visit.phase == "waiting" and seen.confirmed and stayed:
            self._total += 1
            visit.phase = "open"
            visit.id = identify(now.stream, now.source, self.zone.name, seen.track, visit.entered)
            yield self._event("start", seen.track, now, count=self._total)

    def _end(self, track: int, reason: str, now: Moment) -> Iterator[Event]:
        visit = self._visits[track]
        if visit.phase == "open":
            dwell = round(visit.last_inside - visit.entered, 3)
            yield self._event("end", track, now, dwell=dwell, reason=reason)
            visit.phase, visit.best = "over", None

    def _event(self, kind: str, track: int, now: Moment, **more: Any) -> Event:
        visit = self._visits[track]
        assert visit.best is not None
        return Event.of(
            kind,
            now.stream,
            now.time,
            visit.id,
            visit.best.crop,
            source=now.source,
            zone=self.zone.name,
            visit=visit.id,
            track=track,
            entered=round(visit.entered, 3),
            **visit.best.fields,
            **more,
        )
