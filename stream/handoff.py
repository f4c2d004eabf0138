"""The sink behind `Engine.results`."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from foveate.stream.protocols import State

POLL_INTERVAL = 0.5


class Handoff:
    """Passes results to another thread one at a time, so that a slow consumer is backpressure."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[Any] = deque()
        self._closed = False

    def until_closed(self, or_until: Callable[[], bool]) -> Iterator[Any]:
        """Yield the results. A stream that ends before it has opened this sink never closes it."""
        while self._waiting or not self._closed:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed, POLL_INTERVAL)
                ready = [self._waiting.popleft()] if self._waiting else []
                self._changed.notify()
            yield from ready
            if not ready and or_until():
                self.close()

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
