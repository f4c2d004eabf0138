"""Where work happens. A runner hosts objects and calls them; all scheduling is the engine's."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, Self

from foveate.stream.threads import CallThread

CLOSING_TIME = 1.0
"""Seconds that an idle host gets to close its files."""


class Host(Protocol):
    """A thread or process that holds one object. Calls raise `HostError` if it has died."""

    async def create(self, factory: Callable[[], Any]) -> None: ...

    async def call(self, method: str, *args: Any) -> Any: ...

    async def kill(self) -> None: ...


class Runner(Protocol):
    """A context manager that can be entered many times over, so that engines can share it."""

    @property
    def fuses(self) -> bool:
        """Whether all stages share one host, unless the engine is told otherwise."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *error: object) -> None: ...

    async def places(self) -> tuple[list[str], set[str]]:
        """The node for each lane that there should be now, and all the living nodes."""

    def host(self, name: str, node: str) -> Host: ...

    async def run_on(self, node: str, function: Callable[[], None]) -> None:
        """Do a small chore on a node, unless the node is gone."""

    def broadcast(self, value: Any) -> Any:
        """Return a handle that, as an argument of any host's call, arrives as the value."""


class InlineRunner:
    """Runs everything in threads of this process, and so starts at once."""

    fuses = True
    _NODE = "local"

    def __init__(self, lanes: int = 1) -> None:
        if lanes < 1:
            raise ValueError(f"a runner needs at least one lane, not {lanes}")
        self._lanes = lanes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    async def places(self) -> tuple[list[str], set[str]]:
        return [self._NODE] * self._lanes, {self._NODE}

    def host(self, name: str, node: str) -> Host:
        return _ThreadHost(name)

    async def run_on(self, node: str, function: Callable[[], None]) -> None:
        function()

    def broadcast(self, value: Any) -> Any:
        return value


class _ThreadHost:
    def __init__(self, name: str) -> None:
        self._thread = CallThread(name)
        self._object: Any = None

    async def create(self, factory: Callable[[], Any]) -> None:
        await self._thread.call(lambda: setattr(self, "_object", factory()))

    async def call(self, method: str, *args: Any) -> Any:
        return await self._thread.call(getattr(self._object, method), *args)

    async def kill(self) -> None:
        """A thread cannot be killed. One that is stuck is left to clean up if it ever returns."""
        closed = self._thread.submit(lambda: self._object and self._object.close())
        self._thread.close()
        with suppress(Exception):
            await asyncio.wait_for(asyncio.wrap_future(closed), CLOSING_TIME)
