"""From tracks to events and counts."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from foveate.operators.frame import Result
from foveate.operators.tracking.lines import Line, LineWatch
from foveate.operators.tracking.notices import Counts
from foveate.operators.tracking.sighting import Anchor, Moment, Shot, Sighting
from foveate.operators.tracking.tracker import PARKED_PATIENCE, Tracker, is_confirmed
from foveate.operators.tracking.zones import Zone, ZoneWatch
from foveate.stream.protocols import Notice, State

STRAYING = 0.1
"""How far a standing object's anchor may seem to move, in sizes of the object."""


@dataclass(eq=False)
class Lookout:
    """An `Operator` that tracks, and gives `Event`s and `Counts` beside the tracked results."""

    stream: str
    tracker: Tracker
    zones: Sequence[Zone] = ()
    lines: Sequence[Line] = ()
    anchor: Anchor = "foot"
    outage: float = 10.0
    """Seconds without a frame after which a live view is lost."""

    def __post_init__(self) -> None:
        self.restore(None)

    @property
    def fingerprint(self) -> str:
        return self.tracker.fingerprint and repr(self)

    def restore(self, state: State) -> None:
        state = state or {}
        zones, lines = state.get("zones", {}), state.get("lines", {})
        self.tracker.restore(state.get("tracker"))
        self._zones = [ZoneWatch(zone, zones.get(zone.name)) for zone in self.zones]
        self._lines = [LineWatch(line, lines.get(line.name)) for line in self.lines]
        # A zone that is no longer wanted may have been left with open visits by a crash.
        removed = [name for name in zones if name not in {zone.name for zone in self.zones}]
        self._removed = [ZoneWatch(Zone(name), zones[name]) for name in removed]
        self._latest = Moment(self.stream, *state.get("latest", ("", 0.0)))
        self._restarted = self.tracker.live
        self._counts: Counts | None = None

    def save(self) -> State:
        return {
            "tracker": self.tracker.save(),
            "zones": {watch.zone.name: watch.save() for watch in (*self._zones, *self._removed)},
            "lines": {watch.line.name: watch.save() for watch in self._lines},
            "latest": [self._latest.source, self._latest.time],
        }

    def process(self, result: Result) -> Iterator[Result | Notice]:
        place = result.place
        assert place.time is not None, "only video can be tracked"
        if self._restarted or place.source != self._latest.source:
            yield from self._interrupt("ended")
        now = self._latest = Moment(self.stream, place.source, place.time)
        result = self.tracker.follow(result)
        yield result
        # A parked object that is hidden for a while has most likely not gone.
        hidden = {each.id for each in self.tracker.spots if now.time - each.seen < PARKED_PATIENCE}
        yield from self._forget("lost", now, hidden)
        sightings = list(self._sightings(result))
        for zone in self._zones:
            yield from zone.see(sightings, now)
        for line in self._lines:
            yield from line.see(sightings, now)
        yield from self._news()

    def idle(self, seconds: float) -> Iterator[Notice]:
        if self._restarted or seconds >= self.outage:
            yield from self._interrupt("outage")

    def stop(self) -> Iterator[Notice]:
        return self._interrupt("stopped")

    def finish(self) -> Iterator[Notice]:
        return self._interrupt("stopped" if self.tracker.live else "ended")

    def _interrupt(self, reason: str) -> Iterator[Notice]:
        reason, self._restarted = "restart" if self._restarted else reason, False
        now = replace(self._latest, time=time.time()) if self.tracker.live else self._latest
        self.tracker.interrupt()
        while self._removed:
            yield from self._removed.pop().keep_only((), (), reason, now)
        yield from self._forget(reason, now)
        yield from self._news()

    def _forget(self, reason: str, now: Moment, hidden: Collection[int] = ()) -> Iterator[Notice]:
        followed = {track.id for track in self.tracker.tracks}.union(hidden)
        remembered = {track.id for track in self.tracker.spots}
        for zone in self._zones:
            yield from zone.keep_only(followed, remembered, reason, now)
        for line in self._lines:
            line.keep_only(followed)

    def _news(self) -> Iterator[Counts]:
        followed = {track.id for track in self.tracker.tracks}
        counts = Counts(
            {watch.zone.name: watch.counts(followed) for watch in self._zones},
            {watch.line.name: watch.counts() for watch in self._lines},
        )
        if counts != self._counts:
            self._counts = counts
            yield counts

    def _sightings(self, result: Result) -> Iterator[Sighting]:
        place, found = result.place, result.detections
        assert found.tracks is not None
        rows = {track: row for row, track in enumerate(found.tracks.tolist())}
        width, height = place.scene_size
        for track in self.tracker.tracks:
            if track.seen != place.time:
                continue
            shot = None
            if (row := rows.get(track.id)) is not None:
                crop = None if found.crops is None else found.crops[row]
                score, box = float(found.scores[row]), found.boxes[row].tolist()
                shot = Shot(track.label, score, box, place.frame, crop)
            x, y = track.centre
            y += track.extent[1] / 2 if self.anchor == "foot" else 0
            margin = STRAYING * track.size / width, STRAYING * track.size / height
            point = x / width, y / height
            yield Sighting(track.id, track.label, point, margin, is_confirmed(track), shot)
