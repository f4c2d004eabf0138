"""What a stream has lately found, kept for whoever looks. It costs a stream next to nothing."""

import threading
from collections import deque
from dataclasses import dataclass, field

from foveate.operators.detections import Detections
from foveate.operators.frame import Place, Result
from foveate.operators.tracking.notices import Counts, Event, Health
from foveate.stream.protocols import Notice, State, Stateless

RECENT_RESULTS, RECENT_EVENTS = 64, 50
MOST_SCENE_OBJECTS = 50_000


@dataclass
class Scene:
    """A raster, and the objects that have been found in it so far."""

    place: Place
    pieces: list[Detections] = field(default_factory=list)
    objects: int = 0
    done: bool = False


class Monitor(Stateless):
    """An `Operator`, to come last. `meter` and the sink `notices` go with it."""

    def __init__(self) -> None:
        self.count = 0
        self.meter = _Meter()
        self.scene: Scene | None = None
        self.notices = _Notices()
        self._results: deque[Result] = deque(maxlen=RECENT_RESULTS)
        self._arrival = threading.Condition()

    def process(self, result: Result) -> list[Result]:
        place = result.place
        if place.time is None and (place.georeference or not (result.opens and result.closes)):
            if result.opens or self.scene is None:
                self.scene = Scene(place)
            if self.scene.objects < MOST_SCENE_OBJECTS:
                self.scene.pieces.append(result.detections)
            self.scene.objects += len(result.detections)
            self.scene.done = result.closes
        with self._arrival:
            self._results.append(result)
            self.count += 1
            self._arrival.notify_all()
        return [result]

    def since(self, count: int) -> tuple[list[Result], int]:
        """The recent results after the first `count`, and the count now."""
        with self._arrival:
            return list(self._results)[
                max(0, len(self._results) - self.count + count) :
            ], self.count

    def result_of(self, place: Place, timeout: float) -> Result | None:
        def find() -> Result | None:
            same = (r for r in reversed(self._results) if _moment(r.place) == _moment(place))
            return next(same, None)

        with self._arrival:
            return self._arrival.wait_for(find, timeout)


def _moment(place: Place) -> tuple[object, ...]:
    return place.source, place.frame, place.time


class _Meter(Stateless):
    """An `Operator`, to come first, while tiles are still tiles."""

    pixels = 0

    def process(self, result: Result) -> list[Result]:
        x0, y0, x1, y1 = result.place.core
        self.pixels += (x1 - x0) * (y1 - y0)
        return [result]


class _Notices:
    takes_notices = True

    def __init__(self) -> None:
        self.events: deque[Event] = deque(maxlen=RECENT_EVENTS)
        self.counts: Counts | None = None
        self.camera: str | None = None

    def write(self, notice: Notice) -> None:
        if isinstance(notice, Event):
            self.events.append(notice)
        elif isinstance(notice, Counts):
            self.counts = notice
        elif isinstance(notice, Health):
            self.camera = notice.state

    def _nothing(self, state: State = None) -> None:
        """Nothing here is durable."""

    open = commit = finish = close = _nothing
