"""The life of one stream: resume, read, deliver in order, commit, and finish."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from foveate.stream.account import Account
from foveate.stream.delivery import Delivery
from foveate.stream.description import Stream
from foveate.stream.faults import EngineError, ItemError, LaneLostError, delays, describe
from foveate.stream.intake import Intake
from foveate.stream.lanes import Lanes
from foveate.stream.ledger import Ledger
from foveate.stream.models import SharedModel
from foveate.stream.status import Histogram, Phase, StreamStatus
from foveate.stream.threads import CallThread
from foveate.stream.window import Entry, Window

COMMIT_INTERVAL = 1.0
NEWS_DELAY = 0.1
"""Seconds that a live stream's notices wait for their commit, and for others to share it."""
BLOCKED_AFTER = 5.0
"""Seconds in one call to the operators and sinks after which the status says so."""
CLOSING_TIME = 2.0
"""Seconds to wait for the sinks of a stream that is cut short."""
FINISHING_TIME = 60.0
"""Further seconds for sinks that are publishing their output."""

T = TypeVar("T")
log = logging.getLogger(__name__)


class Flow:
    """A persistent flow, which is a service's, outlasts bad input and broken sinks."""

    def __init__(
        self,
        stream: Stream,
        model: SharedModel,
        lanes: Lanes,
        ledger: Ledger | None,
        persistent: bool,
    ) -> None:
        self.account = Account(stream.name, model)
        self.error: Exception | None = None
        self._stream = stream
        self._lanes = lanes
        self._persistent = persistent
        # A live stream has no end but being stopped, and without a ledger it cannot go on later.
        self._ends_when_stopped = stream.source.live and ledger is None
        self._delivery = Delivery(stream, ledger, persistent)
        self._thread = CallThread(f"{stream.name} sinks")
        self._phase: Phase = "starting"
        self._latency = Histogram()
        self._intake: Intake | None = None
        self._stopping = asyncio.Event()
        self._finishing = False
        self._calling_since: float | None = None
        self._committed: object = None
        self._commit_due = time.monotonic() + COMMIT_INTERVAL
        self._last_result = time.monotonic()
        self.task = asyncio.create_task(self._live())

    def status(self) -> StreamStatus:
        account, retry = self.account, self._delivery.retry
        phase, reason = self._phase, describe(self.error) if self.error else None
        if phase in ("starting", "running"):
            if reason := retry.trouble or account.trouble:
                phase = "retrying"
            elif self._calling_since and time.monotonic() - self._calling_since > BLOCKED_AFTER:
                reason = "waiting for a sink or operator"
        return StreamStatus(
            phase,
            reason,
            account.tally.copy(),
            account.model.version,
            self._latency.copy(),
            account.reopenings + retry.retries,
        )

    async def drain(self, timeout: float) -> None:
        """Take no more, deliver what is in flight, and commit.

        After the timeout, give up the items in flight; and then the sinks, if they do not answer.
        """
        self._stopping.set()
        if self._intake is not None:
            self._intake.stop()
        await asyncio.wait([self.task], timeout=timeout)
        if self._intake is not None:
            self._intake.window.abandon()
        await asyncio.wait([self.task], timeout=CLOSING_TIME)
        if self._finishing:
            await asyncio.wait([self.task], timeout=FINISHING_TIME)
        if not self.task.cancelling():
            self.task.cancel()
        await asyncio.wait([self.task])

    async def _live(self) -> None:
        phase: Phase = "stopped"
        try:
            phase = await self._run()
        except Exception as error:
            phase, self.error = "failed", error
            if self._persistent:
                name = self._stream.name
                log.error("%s failed: %s", name, describe(error), extra={"stream": name})
        finally:
            self.account.tally.taken -= self.account.owed
            self._delivery.retry.abandoned.set()
            closed = asyncio.wrap_future(self._thread.submit(self._delivery.close))
            self._thread.close()
            with suppress(asyncio.CancelledError):
                await asyncio.wait([closed], timeout=CLOSING_TIME)
            self._phase = phase

    async def _run(self) -> Phase:
        delivery, account = self._delivery, self.account
        checkpoint = await self._call(delivery.open, account.model.fingerprint)
        account.tally = checkpoint.tally.copy()
        self._phase = "running"
        if checkpoint.progress == "reading":
            if not await self._read_source() and not self._ends_when_stopped:
                await self._call(delivery.prompt, "stop")
                await self._commit()
                return "stopped"
            self._finishing = True
            tally = account.tally.copy()
            checkpoint = await self._call(delivery.conclude, tally, account.model.fingerprint)
        if checkpoint.progress == "written":
            await self._call(delivery.publish, checkpoint)
        return "finished"

    async def _read_source(self) -> bool:
        """Deliver items until the source ends, which gives True, or the flow is stopped."""
        waits = delays()
        while not self._stopping.is_set():
            start = self.account.tally.position
            intake = self._intake = Intake(self._stream, self._lanes, self.account)
            try:
                error = await self._deliver_all(intake.window) or intake.error
            finally:
                self._intake = None
                intake.close()
            if error is None:
                return intake.complete
            if not (self._persistent or isinstance(error, LaneLostError)):
                raise error
            self.account.report(error)
            await self._commit()
            if self.account.tally.position != start:
                waits = delays()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), next(waits))
        return False

    async def _deliver_all(self, window: Window) -> Exception | None:
        """Return the error, if any, that calls for reading again from the present position."""
        while True:
            wait = self._commit_due - time.monotonic()
            await window.until(lambda: window.first() or window.exhausted, wait)
            if entry := window.first():
                if isinstance(error := entry.outcome.exception(), LaneLostError | EngineError):
                    return error
                await self._deliver(entry)
                window.pop()
            self.account.tally.position = window.position
            if window.exhausted:
                return None
            if time.monotonic() >= self._commit_due:
                await self._commit()

    async def _deliver(self, entry: Entry) -> None:
        try:
            message = entry.outcome.result()
        except Exception as error:
            if not (self._persistent or isinstance(error, ItemError)):
                raise
            self.account.set_aside(entry.position, error)
        else:
            await self._call(self._delivery.write, message)
            self.account.tally.delivered += 1
            self._last_result = time.monotonic()
            self._latency.observe(self._last_result - entry.arrived)
            if self._delivery.has_news and self._stream.source.live:
                self._commit_due = min(self._commit_due, self._last_result + NEWS_DELAY)
        if not self._stream.source.live:
            self.account.trouble = None

    async def _commit(self) -> None:
        silence = time.monotonic() - self._last_result
        if self._stream.source.live and silence >= COMMIT_INTERVAL and not self._stopping.is_set():
            await self._call(self._delivery.prompt, "idle", silence)
        state = self.account.tally.copy(), self.account.model.fingerprint
        if state != self._committed or self._delivery.has_news:
            await self._call(self._delivery.commit, *state)
            self._committed = state
        self._commit_due = time.monotonic() + COMMIT_INTERVAL

    async def _call(self, function: Callable[..., T], *args: Any) -> T:
        self._calling_since = time.monotonic()
        try:
            return await self._thread.call(function, *args)
        finally:
            self._calling_since = None
