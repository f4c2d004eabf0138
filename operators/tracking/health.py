"""Whether a camera is sending a picture worth looking at."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass

from foveate.operators.frame import Result
from foveate.operators.tracking.notices import CameraState, Event, Health
from foveate.stream.protocols import Notice, State

log = logging.getLogger(__name__)

STARTING_SECONDS = 50.0
"""More time for the first frame, which waits for the stages to start and perhaps to compile."""


@dataclass(eq=False)
class HealthWatch:
    """An `Operator` for live streams. Each change is logged, and is an event of type `camera`."""

    stream: str
    outage: float = 10.0
    """Seconds without a frame after which the camera is offline."""

    def __post_init__(self) -> None:
        self.restore(None)

    def restore(self, state: State) -> None:
        self._state: CameraState = state or "ok"
        self._announced = False

    def save(self) -> State:
        return self._state

    def process(self, result: Result) -> Iterator[Result | Notice]:
        yield from self._become(result.place.fault or "ok")
        yield result

    def idle(self, seconds: float) -> Iterator[Notice]:
        if seconds >= self.outage + (0 if self._announced else STARTING_SECONDS):
            yield from self._become("offline")

    def finish(self) -> tuple[()]:
        return ()

    def _become(self, state: CameraState) -> Iterator[Notice]:
        changed, self._state = state != self._state, state
        if changed:
            level = logging.INFO if state == "ok" else logging.WARNING
            log.log(
                level, "%s: the camera is %s", self.stream, state, extra={"stream": self.stream}
            )
            now = time.time()
            yield Event.of("camera", self.stream, now, now, state=state)
        if changed or not self._announced:
            self._announced = True
            yield Health(state)
