"""A host under supervision: one call at a time, a time limit, and a new host after a fault."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from foveate.stream.faults import EngineError, HostError, LaneLostError, delays, describe
from foveate.stream.runner import Host, Runner
from foveate.stream.status import Meters

START_ATTEMPTS = 8

T = TypeVar("T")
log = logging.getLogger(__name__)


class Chores:
    """Clean-up that runs in the background, and must be over before the engine closes."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Future[None]] = set()

    def add(self, chore: Awaitable[None]) -> None:
        task = asyncio.ensure_future(chore)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def finish(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)


@dataclass(frozen=True)
class Site:
    """What the workers of one lane share."""

    runner: Runner
    node: str
    meters: Meters
    chores: Chores


def unheeded(task: asyncio.Task[T]) -> asyncio.Task[T]:
    """Mark a task whose error nobody need look at, lest asyncio log it as forgotten."""
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


class Worker:
    """Callers queue in order of arrival. So streams get fair turns, and a fault has one suspect."""

    def __init__(self, name: str, factory: Callable[[], Any], site: Site, timeout: float) -> None:
        self.name = name
        self.depth = 0
        self._factory = factory
        self._site = site
        self._timeout = timeout
        self._turn = asyncio.Lock()
        self._closed = False
        self._host: Host | None = None
        self._exchange: asyncio.Task[Any] | None = None
        self._starting = unheeded(asyncio.create_task(self._start()))

    @property
    def ready(self) -> bool:
        return self._starting.done() and self._host is not None

    async def use(self, exchange: Callable[[Host], Awaitable[T]]) -> T:
        """If the caller is cancelled the exchange runs on, so that the next finds the host idle."""
        self.depth += 1
        try:
            await self._turn.acquire()
            task = unheeded(asyncio.create_task(self._supervise(exchange)))
            self._exchange = task
            task.add_done_callback(self._end_turn)
            await asyncio.wait([task])
        finally:
            self.depth -= 1
        if task.cancelled():
            raise LaneLostError(f"the lane of {self.name} is gone")
        return task.result()

    def close(self) -> None:
        self._closed = True
        self._starting.cancel()
        if self._exchange is not None:
            self._exchange.cancel()
        self._kill()

    def _end_turn(self, _: object) -> None:
        self._exchange = None
        self._turn.release()

    async def _supervise(self, exchange: Callable[[Host], Awaitable[T]]) -> T:
        if self._closed:
            raise asyncio.CancelledError
        try:
            host = await self._starting
        except EngineError:
            self._replace_host()
            raise
        try:
            return await self._within_limit(exchange(host))
        except HostError as error:
            log.warning("%s; restarting it", error, extra={"worker": self.name})
            self._site.meters.restarts[self.name] += 1
            self._replace_host()
            raise

    async def _within_limit(self, exchange: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(self._timeout):
                return await exchange
        except TimeoutError:
            raise HostError(f"{self.name} hung for {self._timeout:g} s") from None

    def _replace_host(self) -> None:
        self._kill()
        self._starting = unheeded(asyncio.create_task(self._start()))

    async def _start(self) -> Host:
        for delay in islice(delays(), START_ATTEMPTS):
            try:
                self._host = host = self._site.runner.host(self.name, self._site.node)
                await host.create(self._factory)
                return host
            except HostError:
                self._kill()
                await asyncio.sleep(delay)
            except Exception as error:
                self._kill()
                raise EngineError(f"{self.name} cannot start: {describe(error)}") from error
        raise EngineError(f"{self.name} died each of the {START_ATTEMPTS} times it was started")

    def _kill(self) -> None:
        if self._host is not None:
            self._site.chores.add(self._host.kill())
            self._host = None
