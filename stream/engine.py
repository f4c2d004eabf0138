"""The engine as programs use it: blocking calls that are safe from any thread."""

import asyncio
import os
import pickle
import sys
import threading
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from foveate.stream.coordinator import Coordinator
from foveate.stream.description import Stream
from foveate.stream.faults import EngineError
from foveate.stream.handoff import Handoff
from foveate.stream.lanes import Lanes
from foveate.stream.layout import Fusing, arrange
from foveate.stream.ledger import Ledger
from foveate.stream.lifetime import Shared
from foveate.stream.protocols import Stage, Versioned
from foveate.stream.runner import Runner
from foveate.stream.status import Failure, Status, StreamStatus, Tally

STAGE_TIMEOUT = 300.0
DRAIN_TIMEOUT = 30.0
HASTY_DRAIN_TIMEOUT = 2.0
"""Seconds for the items in flight after an error or Ctrl-C."""
PROGRESS_INTERVAL = 0.1

T = TypeVar("T")


class Engine(Shared):
    """Runs streams through a chain of stages.

    `run` and `results` can be called as they are. Use `with engine:` to keep the workers from one
    call to the next, and for a service.

    `ledger` is a file in which progress is kept, so that streams go on where they stopped. `fuse`
    lists runs of neighbouring stages that share a worker, by name, or is true for all and false
    for none. `replicas` gives a stage several workers in each lane. A stage that spends more than
    `stage_timeout` seconds on an item counts as hung.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        runner: Runner,
        *,
        ledger: str | os.PathLike[str] | None = None,
        fuse: Fusing | None = None,
        replicas: Mapping[str, int] | None = None,
        stage_timeout: float = STAGE_TIMEOUT,
    ) -> None:
        super().__init__()
        self._groups = arrange(stages, runner.fuses if fuse is None else fuse, replicas or {})
        self._runner = runner
        self._ledger_path = ledger
        self._stage_timeout = stage_timeout
        self._running: tuple[asyncio.AbstractEventLoop, Coordinator] | None = None

    def run(
        self,
        streams: Iterable[Stream],
        progress: Callable[[dict[str, Tally]], object] | None = None,
    ) -> dict[str, Tally]:
        """Run streams to their end, and return their tallies by name.

        The first fatal error is raised, and stops them all. `progress` is called in this thread,
        about ten times a second and once at the end.
        """
        streams = list(streams)
        with self, self._one_shot(streams, resumable=True) as names:
            while True:
                ended = self._wait(names)
                statuses = self.status().streams
                tallies = {name: statuses[name].tally for name in names}
                if progress is not None:
                    progress(tallies)
                if ended:
                    return tallies

    def results(
        self, stream: Stream, failed: Callable[[Failure], object] = lambda failure: None
    ) -> Generator[Any, None, None]:
        """Yield what the stream's sinks get, from its beginning: the ledger plays no part.

        At the end, `failed` is told of the latest items that were set aside.
        """
        handoff = Handoff()
        stream = replace(stream, sinks=[*stream.sinks, handoff])
        resources, consumer = ExitStack(), threading.get_ident()
        try:
            resources.enter_context(self)
            names = resources.enter_context(self._one_shot([stream], resumable=False))
            resources.callback(handoff.close)
            for result in handoff.until_closed(or_until=partial(self._has_ended, stream.name)):
                yield result
                consumer = threading.get_ident()
            while not self._wait(names):
                pass
            for failure in self.status().streams[stream.name].tally.failures:
                failed(failure)
        finally:
            if threading.get_ident() == consumer or sys.is_finalizing():
                resources.close()
            else:  # The garbage collector may be running in a thread that closing waits for.
                threading.Thread(target=resources.close).start()

    def add(self, stream: Stream) -> None:
        """Start a stream of a service. Whatever goes wrong with it shows in `status`."""
        self._ask(Coordinator.add, [stream], True, True)

    def remove(self, name: str, timeout: float = DRAIN_TIMEOUT) -> StreamStatus:
        """Drain one stream and forget it. The ledger keeps its place."""
        return self._ask(Coordinator.remove, [name], timeout)[0]

    def replace(self, stream: Stream, timeout: float = DRAIN_TIMEOUT) -> None:
        """Drain the stream of the same name, and start this one."""
        self.remove(stream.name, timeout)
        self.add(stream)

    def set_model(self, name: str, model: Versioned) -> None:
        """Use this model for the items that the stream takes from now on."""
        self._ask(Coordinator.set_model, name, model)

    def glimpse(self, name: str, timeout: float) -> Any:
        """A copy of the next item that a stream takes, or None if it takes none in time."""
        copy = self._ask(Coordinator.glimpse, name, timeout)
        return copy and pickle.loads(copy)

    def consult(self, factory: Callable[[], Any], name: str, method: str, *args: Any) -> Any:
        """Call a method of a companion: an object with a worker of its own, beside the stages.

        `factory` makes it on first use, and again after a fault, which the call raises.
        """
        return self._ask(Coordinator.consult, factory, name, method, *args)

    def drain(self, timeout: float = DRAIN_TIMEOUT) -> None:
        """Take no more items or streams, deliver what is in flight, and commit."""
        self._ask(Coordinator.drain, timeout)

    def status(self) -> Status:
        return self._ask(Coordinator.status)

    def _open(self, resources: ExitStack) -> None:
        ledger = None
        if self._ledger_path is not None:
            ledger = resources.enter_context(closing(Ledger(Path(self._ledger_path))))
        resources.enter_context(self._runner)
        loop = resources.enter_context(_background_loop())
        lanes = Lanes(self._runner, self._groups, self._stage_timeout)
        self._running = loop, Coordinator(lanes, ledger)
        resources.callback(setattr, self, "_running", None)
        resources.callback(self._ask, Coordinator.close, HASTY_DRAIN_TIMEOUT)
        self._ask(Coordinator.open)

    @contextmanager
    def _one_shot(self, streams: list[Stream], resumable: bool) -> Iterator[list[str]]:
        names = [stream.name for stream in streams]
        self._ask(Coordinator.add, streams, False, resumable)
        running = self._running
        try:
            yield names
        finally:
            if self._running is running:  # An iterator may be dropped after the program's exit.
                self._ask(Coordinator.remove, names, HASTY_DRAIN_TIMEOUT)

    def _wait(self, names: list[str]) -> bool:
        ended, error = self._ask(Coordinator.wait, names, PROGRESS_INTERVAL)
        if error is not None:
            raise error
        return ended

    def _has_ended(self, name: str) -> bool:
        return self.status().streams[name].phase in ("finished", "stopped", "failed")

    def _ask(self, method: Callable[..., Coroutine[Any, Any, T]], *args: Any) -> T:
        if (running := self._running) is None:
            raise EngineError("the engine is not running: use it in a `with` block")
        loop, coordinator = running
        try:
            return asyncio.run_coroutine_threadsafe(method(coordinator, *args), loop).result()
        except CancelledError:
            raise EngineError("the engine has stopped") from None


@contextmanager
def _background_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """A loop in a thread of its own, since the caller's thread may be running one already."""
    loop = asyncio.new_event_loop()
    stop = asyncio.Event()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(stop.wait())

    thread = threading.Thread(target=serve, name="foveate coordinator", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
