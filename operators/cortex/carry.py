"""After the lanes: objects stay where nothing has changed."""

from dataclasses import replace

from foveate.operators.changes import STALE
from foveate.operators.cortex.blobs import suppress
from foveate.operators.detections import Detections, centres
from foveate.operators.frame import Result
from foveate.operators.saving import from_state, to_state
from foveate.stream.protocols import State


class Carry:
    """An `Operator`, for the results of a `Steady` source."""

    def __init__(self) -> None:
        self._last: Result | None = None

    def process(self, result: Result) -> list[Result]:
        found = result.detections
        if result.changes and self._last:
            earlier = self._last.detections
            found = Detections.join(
                [found, earlier[~result.changes.near(centres(earlier.boxes), STALE)]]
            )
        result = replace(result, detections=suppress(found), changes=None)
        self._last = replace(result, attention=None)
        return [result]

    def finish(self) -> tuple[()]:
        return ()

    def save(self) -> State:
        return self._last and to_state(self._last)

    def restore(self, state: State) -> None:
        self._last = state and from_state(state)
