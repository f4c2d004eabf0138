"""Blocking calls, made from the coordinator's event loop."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from foveate.stream.faults import HostError

T = TypeVar("T")


class CallThread:
    """Makes calls in order. Unlike an executor's thread, it lets the program exit if it hangs."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name=f"foveate {name}", daemon=True).start()

    def submit(self, function: Callable[..., T], *args: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()  # A call is made even if nobody waits for it.
        self._calls.put(partial(self._make, future, partial(function, *args)))
        return future

    async def call(self, function: Callable[..., T], *args: Any) -> T:
        return await asyncio.wrap_future(self.submit(function, *args))

    def close(self) -> None:
        """Let the thread end after the calls that it already has."""
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            del call  # Or its arguments would live until the next call.

    def _make(self, future: Future[T], function: Callable[[], T]) -> None:
        try:
            future.set_result(function())
        except (SystemExit, KeyboardInterrupt):
            future.set_exception(HostError(f"{self._name} died"))
        except StopIteration as error:  # An asyncio future refuses it, and would never finish.
            future.set_exception(RuntimeError(f"{self._name} raised {error!r}"))
        except BaseException as error:
            future.set_exception(error)
