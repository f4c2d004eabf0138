"""Spreads the parts of a source over the lanes."""

import asyncio
from collections.abc import Coroutine, Iterator
from itertools import count
from typing import Any

from foveate.stream.account import Account
from foveate.stream.description import Stream
from foveate.stream.lanes import SURVEY_INTERVAL, Lanes
from foveate.stream.protocols import Part
from foveate.stream.reader import Reader
from foveate.stream.status import Position
from foveate.stream.threads import CallThread
from foveate.stream.window import Section, Window


class Intake:
    """Hands parts to readers as they come free, from the tally's position to the source's end."""

    def __init__(self, stream: Stream, lanes: Lanes, account: Account) -> None:
        self._stream = stream
        self._lanes = lanes
        self._account = account
        self._quota = stream.quota(lanes.workers_each)
        self.window = Window(account.tally.position, lead=2 * self._quota, size=stream.window)
        self.complete = False
        """Whether the whole source has gone into the window."""
        self.error: Exception | None = None
        """Why no more will."""
        self._readers: list[Reader] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._listing = CallThread(f"{stream.name} parts")  # A feed may wait days for its next.
        self._spawn(self._dispatch())

    def stop(self) -> None:
        """Take no more. What is in the lanes goes on."""
        for task in self._tasks:
            task.cancel()
        self.window.seal()

    def close(self) -> None:
        """Give up whatever is still in flight."""
        self.stop()
        self.window.abandon()
        self._listing.close()
        for reader in self._readers:
            reader.close()
        if not self._stream.source.live:
            self._account.owed += self.window.count
        elif self.window.count:
            self._account.tally.drops["interrupted"] += self.window.count

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self.error = self.error or error
            self.stop()
        self.window.notify()

    async def _dispatch(self) -> None:
        try:
            await self._hand_out_parts()
        except Exception as error:  # The parts that were listed before it are still good.
            self.error = error
        await self.window.until(lambda: not any(reader.busy for reader in self._readers))
        self.complete = self.error is None
        self.window.seal()

    async def _hand_out_parts(self) -> None:
        start = Position() if self._stream.source.live else self.window.position
        parts = self._parts(start.part)
        for number in count(start.part):
            await self.window.until(self.window.can_open)
            part = await self._listing.call(next, parts, None)
            if part is None:
                return
            reader = await self._free_reader()
            if self._stream.source.live:
                await reader.read_live(part, self.window.open(self.window.position))
            section = self.window.open(start if number == start.part else Position(number, 0))
            reader.busy = True
            self._spawn(self._read(reader, part, section))

    def _parts(self, start: int) -> Iterator[Part]:
        yield from self._stream.source.parts(start)

    async def _read(self, reader: Reader, part: Part, section: Section) -> None:
        await reader.read_finite(part, section)
        reader.busy = False

    async def _free_reader(self) -> Reader:
        while not (reader := self._idle_reader()):
            if lane := self._lanes.choose(taken=[reader.lane for reader in self._readers]):
                reader = Reader(self._stream, lane, self._quota, self.window, self._account)
                self._readers.append(reader)
            else:
                await self.window.until(self._idle_reader, SURVEY_INTERVAL)
        return reader

    def _idle_reader(self) -> Reader | None:
        return next((reader for reader in self._readers if not reader.busy), None)
