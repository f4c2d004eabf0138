"""Gives each object one identity for as long as it can be followed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foveate.operators.detections import Detections
from foveate.operators.frame import Result
from foveate.operators.tracking.matching import by_motion, by_spot
from foveate.operators.tracking.track import Track
from foveate.stream.protocols import State

WEAKEST_SCORE = 0.1
"""Detections from here up to the threshold carry tracks on, but start none and are not written."""
CONFIRMING_SIGHTINGS = 3
PATIENCE = 1.5
UNCONFIRMED_PATIENCE = 0.3
PARKED_PATIENCE = 30.0
SKIPPED_FRAMES = 2.5
"""However slowly frames come, a track outlasts so many of their intervals."""
SPOT_MEMORY = 24 * 3600.0
MOST_SPOTS = 500


@dataclass(eq=False)
class Tracker:
    """An `Operator` that sets `Detections.tracks`, and drops detections under the `threshold`.

    A track that is not seen for `patience` seconds is given up. If it was parked its spot is
    remembered, and what is later found standing there gets the same id.
    """

    threshold: float
    patience: float = PATIENCE
    live: bool = False
    """A live track's id is the Unix millisecond of its start, so that no crash can repeat one."""

    def __post_init__(self) -> None:
        self.restore(None)

    @property
    def fingerprint(self) -> str:
        """A live stream keeps its state through a change of settings. A file must not mix them."""
        return "" if self.live else repr(self)

    def restore(self, state: State) -> None:
        state = state or {}
        self.tracks = [Track(**fields) for fields in state.get("tracks", ())]
        self.spots = [Track(**fields) for fields in state.get("spots", ())]
        self._last_id: int = state.get("last_id", 0)
        self._view: list[object] | None = state.get("view")
        self._time: float | None = state.get("time")
        self._interval: float = state.get("interval", 0.0)
        if self.live:
            self.interrupt()

    def save(self) -> State:
        return {
            "tracks": [dict(vars(track)) for track in self.tracks],
            "spots": [dict(vars(track)) for track in self.spots],
            "last_id": self._last_id,
            "view": self._view,
            "time": self._time,
            "interval": self._interval,
        }

    def process(self, result: Result) -> Iterator[Result]:
        yield self.follow(result)

    def finish(self) -> tuple[()]:
        return ()

    def interrupt(self) -> None:
        """Give up every track, because the view was lost for a time."""
        self._give_up(lambda track: True)
        self._time = None

    def follow(self, result: Result) -> Result:
        place, found = result.place, result.detections
        assert place.time is not None, "only video can be tracked"
        self._look_at(place.source, *place.scene_size)
        self._advance(place.time)
        passed = found.scores >= self.threshold
        strong = found[passed]
        owners = self._assign(strong, found[~passed], place.time)
        tracks = np.array([track.id for track in owners], np.int64)
        return replace(result, detections=replace(strong, tracks=tracks))

    def _look_at(self, source: str, width: int, height: int) -> None:
        view, self._view = self._view, [source, width, height]
        if view is None or view == self._view:
            return
        if view[0] != source:
            self.tracks, self.spots, self._time, self._interval = [], [], None, 0.0
            return
        zoom = np.divide((width, height), np.array(view[1:], float))
        for track in (*self.tracks, *self.spots):
            for name in ("centre", "extent", "velocity", "spot"):
                setattr(track, name, (getattr(track, name) * zoom).tolist())
            track.covariance = (np.array(track.covariance) * zoom.prod()).tolist()

    def _advance(self, time: float) -> None:
        if self._time is not None:
            # It follows a change of rate within a few frames, while one long gap hardly counts.
            step = max(time - self._time, 0)
            self._interval = min(step, 2 * self._interval) if self._interval else step
        self._time = time
        least = SKIPPED_FRAMES * self._interval
        self._give_up(lambda track: abs(time - track.seen) > max(self._patience_for(track), least))
        self.spots = [track for track in self.spots if time - track.seen < SPOT_MEMORY]

    def _patience_for(self, track: Track) -> float:
        return self.patience if is_confirmed(track) else UNCONFIRMED_PATIENCE

    def _give_up(self, lost: Callable[[Track], bool]) -> None:
        gone = [track for track in self.tracks if lost(track)]
        if gone:
            self.tracks = [track for track in self.tracks if not lost(track)]
            parked = [track for track in gone if track.parked and is_confirmed(track)]
            self.spots = (self.spots + parked)[-MOST_SPOTS:]

    def _assign(self, strong: Detections, weak: Detections, time: float) -> list[Track]:
        """The track of each strong detection."""
        owners: dict[int, Track] = {}

        def offer(
            tracks: list[Track], match: Callable[[list[Track], Detections], list[tuple[int, int]]]
        ) -> list[tuple[Track, int]]:
            free = np.array([row for row in range(len(strong)) if row not in owners], np.int64)
            return [(tracks[index], int(free[row])) for index, row in match(tracks, strong[free])]

        confirmed = list(filter(is_confirmed, self.tracks))
        unconfirmed = [track for track in self.tracks if not is_confirmed(track)]
        for tracks in (confirmed, unconfirmed):
            for track, row in offer(tracks, partial(by_motion, time=time)):
                track.update(strong.boxes[row], time)
                owners[row] = track
        missed = [track for track in self.tracks if track.seen != time]
        for index, row in by_motion(missed, weak, time, weak=True):
            missed[index].update(weak.boxes[row], time)
        for track, row in offer(list(self.spots), by_spot):
            owners[row] = self._recall(track, strong[row : row + 1], time)
        for row, label in enumerate(strong.labels):
            if row not in owners:
                owners[row] = Track.begin(self._new_id(time), label, strong.boxes[row], time)
                self.tracks.append(owners[row])
            owners[row].sightings += 1
        self._rename_those_that_left(time)
        return [owners[row] for row in range(len(strong))]

    def _recall(self, old: Track, found: Detections, time: float) -> Track:
        self.spots.remove(old)
        track = Track.begin(old.id, old.label, found.boxes[0], time)
        track.sightings, track.remembered = old.sightings, time - old.seen > PARKED_PATIENCE
        self.tracks.append(track)
        return track

    def _rename_those_that_left(self, time: float) -> None:
        """What moves off from a spot that was long empty may well be another object."""
        for track in self.tracks:
            if track.remembered and track.arrived is not None:
                track.id, track.remembered = self._new_id(time), False

    def _new_id(self, time: float) -> int:
        self._last_id = max(self._last_id + 1, int(time * 1000) if self.live else 0)
        return self._last_id


def is_confirmed(track: Track) -> bool:
    return track.sightings >= CONFIRMING_SIGHTINGS
