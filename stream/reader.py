"""Reads parts into one lane, as fast as slots come free."""

import asyncio
import time
from functools import partial

from foveate.stream.account import Account
from foveate.stream.description import Stream
from foveate.stream.faults import ATTEMPTS, HostError, ItemError, NoRoomError, delays, describe
from foveate.stream.hosts import LIVE_POLL, FiniteReader, LiveReader, Reading, Request
from foveate.stream.lanes import Lane, SlotPool
from foveate.stream.models import SharedModel
from foveate.stream.protocols import InputError, Part
from foveate.stream.runner import Host
from foveate.stream.status import Position
from foveate.stream.window import Section, Window
from foveate.stream.worker import Worker, unheeded


class Reader:
    """One stream's way into one lane: a worker that reads, and a quota of slots to read into."""

    def __init__(self, stream: Stream, lane: Lane, quota: int, window: Window, account: Account):
        self.lane = lane
        self.busy = False
        self._stream = stream
        self._window = window
        self._account = account
        self._vacant = quota
        self._pool = SlotPool(lane)
        host = partial(LiveReader if stream.source.live else FiniteReader, lane.directory)
        self._worker = Worker(
            "reader", host, lane.site, stream.patience + LIVE_POLL * stream.source.live
        )
        lane.start()
        lane.readers.add(self._worker)

    async def read_finite(self, part: Part, section: Section) -> None:
        """Read a part to its end. After a fault, open it again at the item that was due."""
        opening: Part | None = part
        failures = 0
        while not section.ended:
            await self._window.until(partial(self._has_room, section))
            start = section.next.item
            try:
                await self._take(section, Request(None, opening, start, start == failures == 0))
                opening, failures = None, 0
            except (InputError, ItemError) as error:
                opening, failures = part, failures + 1
                if isinstance(error, InputError) or failures == ATTEMPTS:
                    self._fail(section, self._unreadable(error, section.next))
                    self._window.end(section)
                else:
                    self._account.reopenings += 1

    async def read_live(self, part: Part, section: Section) -> None:
        """Read a part for ever, opening it again whenever it ends, fails or falls silent."""
        opening: Part | None = part
        waits = delays()
        while True:
            room = await self._window.until(partial(self._has_room, section), LIVE_POLL)
            try:
                request = Request(None, opening, start=self._account.tally.taken)
                reading = await self._take(section, request, room)
                opening = None
                if reading.ticket:
                    waits, self._account.trouble = delays(), None
            except (InputError, ItemError) as error:
                self._account.report(error)
                opening = part
                await asyncio.sleep(next(waits))

    def close(self) -> None:
        self.lane.readers.discard(self._worker)
        self._worker.close()
        self._pool.close()

    def _has_room(self, section: Section) -> bool:
        return self._vacant > 0 and self._window.can_add(section)

    async def _take(self, section: Section, request: Request, room: bool = True) -> Reading:
        while True:
            lease = self._pool.lease() if room else None
            model, copy = self._account.model, bool(self._account.glimpses)
            request = request._replace(lease=lease, copy=copy, model=model.fingerprint)
            try:
                reading = await self._worker.use(partial(self._ask, request))
                break
            except Exception as error:
                if lease:
                    self._pool.retire(lease)
                if not (lease and isinstance(error, NoRoomError)):
                    raise
                self._pool.overflow(lease, error)
                request = request._replace(part=None)
        if lease and not reading.ticket:
            self._pool.release(lease)
        self._enter(section, reading, model)
        return reading

    async def _ask(self, request: Request, host: Host) -> Reading:
        reading: Reading = await host.call("take", request)
        silent = not (reading.ticket or reading.unreadable or reading.dropped)
        if silent and reading.age > self._stream.patience:
            raise HostError(f"the source gave nothing for {self._stream.patience:g} s")
        return reading

    def _enter(self, section: Section, reading: Reading, model: SharedModel) -> None:
        while reading.copy and self._account.glimpses:
            if not (glimpse := self._account.glimpses.pop()).done():
                glimpse.set_result(reading.copy)
        if reading.dropped:
            self._account.tally.taken += reading.dropped
            self._account.tally.drops["overrun"] += reading.dropped
        for reason in reading.unreadable:
            if self._stream.source.live:  # It needs no place in the order, and there may be none.
                self._account.take()
                self._account.set_aside(section.next, ItemError(reason))
            else:
                self._fail(section, ItemError(reason))
        if reading.ticket:
            self._vacant -= 1
            journey = self.lane.carry(reading.ticket, self._pool, model)
            outcome = unheeded(asyncio.create_task(journey))
            outcome.add_done_callback(self._vacate)
            self._account.take()
            self._window.add(section, outcome, time.monotonic() - reading.age)
        if reading.ended:
            self._window.end(section)

    def _vacate(self, _: object) -> None:
        self._vacant += 1

    def _fail(self, section: Section, error: Exception) -> None:
        self._account.take()
        self._window.add(section, _failed(error), time.monotonic())

    def _unreadable(self, error: Exception, at: Position) -> InputError:
        if isinstance(error, InputError):
            return error
        where = f"item {at.item} of part {at.part}"
        return InputError(f"{self._stream.name}: cannot read {where}: {describe(error)}")


def _failed(error: Exception) -> asyncio.Future[bytes]:
    outcome: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
    outcome.set_exception(error)
    outcome.exception()  # Lest asyncio log it as forgotten, should the stream stop first.
    return outcome
