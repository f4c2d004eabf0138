"""All of an engine's state, which lives in one event loop and so needs no locks."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

from foveate.stream.description import Stream
from foveate.stream.faults import EngineError
from foveate.stream.flow import Flow
from foveate.stream.lanes import Lanes
from foveate.stream.ledger import Ledger
from foveate.stream.protocols import Versioned
from foveate.stream.status import Status, StreamStatus
from foveate.stream.worker import Worker

COMPANION_TIMEOUT = 300.0


class Coordinator:
    def __init__(self, lanes: Lanes, ledger: Ledger | None) -> None:
        self._lanes = lanes
        self._ledger = ledger
        self._flows: dict[str, Flow] = {}
        self._draining = False
        self._watch: asyncio.Task[None] | None = None

    async def open(self) -> None:
        await self._lanes.survey()
        self._watch = asyncio.create_task(self._lanes.watch())

    async def close(self, timeout: float) -> None:
        await self.drain(timeout)
        if self._watch is not None:
            self._watch.cancel()
        await self._lanes.close()

    async def add(self, streams: Sequence[Stream], persistent: bool, resumable: bool) -> None:
        if self._draining:
            raise EngineError("the engine is draining, and takes no more streams")
        for name, uses in Counter([*self._flows, *(stream.name for stream in streams)]).items():
            if uses > 1:
                raise ValueError(f"two streams are called {name!r}")
        # Whatever cannot be broadcast fails here, before any stream has started.
        models = [self._lanes.models.share(stream.model) for stream in streams]
        ledger = self._ledger if resumable else None
        for stream, model in zip(streams, models, strict=True):
            self._flows[stream.name] = Flow(stream, model, self._lanes, ledger, persistent)

    async def remove(self, names: Sequence[str], timeout: float) -> list[StreamStatus]:
        flows = [self._flow(name) for name in names]
        await asyncio.gather(*(flow.drain(timeout) for flow in flows))
        self._flows = {name: flow for name, flow in self._flows.items() if flow not in flows}
        return [flow.status() for flow in flows]

    async def set_model(self, name: str, model: Versioned) -> None:
        self._flow(name).account.model = self._lanes.models.share(model)

    async def glimpse(self, name: str, timeout: float) -> bytes | None:
        waiting, copy = self._flow(name).account.glimpses, asyncio.Future[bytes]()
        waiting.add(copy)
        await asyncio.wait([copy], timeout=timeout)
        waiting.discard(copy)
        return copy.result() if copy.done() else None

    async def consult(self, factory: Callable[[], Any], name: str, method: str, *args: Any) -> Any:
        if self._draining or not self._lanes.living:
            raise EngineError(f"there is no lane to host {name}")
        lane = self._lanes.living[0]
        if name not in lane.companions:
            lane.companions[name] = Worker(name, factory, lane.site, COMPANION_TIMEOUT)
        return await lane.companions[name].use(lambda host: host.call(method, *args))

    async def drain(self, timeout: float) -> None:
        self._draining = True
        await asyncio.gather(*(flow.drain(timeout) for flow in self._flows.values()))

    async def wait(self, names: Sequence[str], timeout: float) -> tuple[bool, Exception | None]:
        """Wait for any of the streams to end. Say whether all have, and the first one's error."""
        flows = [self._flow(name) for name in names]
        running = [flow.task for flow in flows if not flow.task.done()]
        if running and not any(flow.error for flow in flows):
            await asyncio.wait(running, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        error = next((flow.error for flow in flows if flow.error), None)
        return all(flow.task.done() for flow in flows), error

    async def status(self) -> Status:
        lanes = self._lanes.living
        queues: Counter[str] = Counter()
        for lane in lanes:
            for worker in lane.workers:
                queues[worker.name] += worker.depth
        up = any(lane.workers and all(worker.ready for worker in lane.workers) for lane in lanes)
        return Status(
            ready=up and not self._draining,
            streams={name: flow.status() for name, flow in self._flows.items()},
            lanes=[lane.site.node for lane in lanes],
            queues=dict(queues),
            meters=deepcopy(self._lanes.meters),
        )

    def _flow(self, name: str) -> Flow:
        if name not in self._flows:
            raise KeyError(f"no stream is called {name!r}")
        return self._flows[name]
