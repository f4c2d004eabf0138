"""The sink behind `Engine.results`."""

import threading
from collections import deque
from typing import Any

from foveate.stream.protocols import State


class Handoff:
    """Passes results to another thread one at a time, so that a slow consumer is backpressure."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[Any] = deque()
        self._closed = False

    def take(self, timeout: float) -> list[Any]:
        """The next result, or nothing after the timeout or once the sink is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed, timeout)
            self._changed.notify()
            return [self._waiting.popleft()] if self._waiting else []

    def write(self, result: Any) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting or self._closed)
            if not self._closed:
                self._waiting.append(result)
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def open(self, state: State) -> None:
        pass

    def commit(self) -> State:
        return None

    def finish(self) -> None:
        pass
