"""A sink for any destination on the network, which never keeps its stream waiting."""

import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from foveate.operators.sinks.outbox import Outbox
from foveate.operators.tracking.notices import Event
from foveate.stream.protocols import InputError, Notice, State

log = logging.getLogger(__name__)

OUTBOX_BYTES = 100e6
FIRST_DELAY, LONGEST_DELAY = 0.2, 5.0
CHECK_INTERVAL = 1.0
"""Seconds between looks at a connection that has nothing to carry."""
CLOSING_TIME, FINISHING_TIME = 0.8, 20.0
"""Seconds to wait for the last events. Those that miss it stay in the outbox."""


class UnreachableError(Exception):
    """Try again later. The message holds no secret."""


class RefusedError(Exception):
    """The destination will never take this event."""


class Channel(Protocol):
    """One destination, used by one thread. Each call may block, but not for ever."""

    @property
    def name(self) -> str: ...

    def show(self, states: Sequence[Notice]) -> None:
        """Make sure that the destination knows the latest notice of each kind."""

    def send(self, event: Event) -> None: ...

    def close(self) -> None: ...


class Dispatch:
    """A `Sink` that delivers each event at least once, in order.

    An event leaves only when the ledger has it, so none is sent that a crash could take back.
    """

    takes_notices = True

    def __init__(
        self, channel: Callable[[], Channel], outbox: Path, limit: float = OUTBOX_BYTES
    ) -> None:
        self.fingerprint = str(outbox.resolve())
        self._channel, self._path, self._limit = channel, outbox, limit
        self._states: dict[type, Notice] = {}
        self._uncommitted: list[Event] = []
        self._courier: _Courier | None = None

    def open(self, state: State) -> None:
        self.close()
        outbox = Outbox(self._path, self._limit)
        self._courier = _Courier(self._channel(), outbox, self._states)
        if state is not None:
            outbox.forget_after(state)
        self._uncommitted = []
        self._courier.start()
        self.confirm()

    def write(self, notice: Notice) -> None:
        if isinstance(notice, Event):
            self._uncommitted.append(notice)
        else:
            self._states[type(notice)] = notice
            self._opened().wake()

    def commit(self) -> State:
        courier = self._opened()
        if self._uncommitted and (lost := courier.outbox.add(self._uncommitted)):
            courier.report_loss(lost, "the outbox is full")
        self._uncommitted = []
        return courier.outbox.last_serial

    def confirm(self) -> None:
        self._opened().release()

    def finish(self) -> None:
        courier = self._opened()
        if not courier.wait_until_idle(FINISHING_TIME, through_trouble=True):
            raise InputError(f"{courier.channel.name}: events are waiting in {self._path}")

    def close(self) -> None:
        courier, self._courier = self._courier, None
        if courier is not None:
            courier.dismiss()

    def _opened(self) -> "_Courier":
        if self._courier is None:
            raise ValueError(f"{self._path} is not open")
        return self._courier


class _Courier(threading.Thread):
    def __init__(self, channel: Channel, outbox: Outbox, states: dict[type, Notice]) -> None:
        super().__init__(name=f"courier to {channel.name}", daemon=True)
        self.channel, self.outbox, self._states = channel, outbox, states
        self._changed = threading.Condition()
        self._released = 0
        self._idle = False
        self._wanted = False
        self._dismissed = False
        self._trouble: str | None = None

    def release(self) -> None:
        """Let all that is in the outbox go."""
        if (last := self.outbox.last_serial) != self._released:
            self._released = last
            self.wake()

    def wake(self) -> None:
        with self._changed:
            self._idle, self._wanted = False, True
            self._changed.notify_all()

    def wait_until_idle(self, seconds: float, through_trouble: bool = False) -> bool:
        with self._changed:
            self._changed.wait_for(
                lambda: self._idle or (self._trouble and not through_trouble), seconds
            )
            return self._idle

    def dismiss(self) -> None:
        if self.is_alive():
            self.wait_until_idle(CLOSING_TIME)
            self._dismissed = True
            self.wake()
            self.join(CLOSING_TIME / 4)
        self.outbox.close()

    def report_loss(self, count: int, why: str) -> None:
        name, total = self.channel.name, self.outbox.lost
        log.error(
            "%s: lost %d events, %d in all: %s", name, count, total, why, extra={"lost": total}
        )

    def run(self) -> None:
        delay = FIRST_DELAY
        while not self._dismissed:
            self._wanted = False
            try:
                self._deliver()
            except (UnreachableError, InputError) as error:
                self._rest(str(error), delay)
                delay = min(2 * delay, LONGEST_DELAY)
            else:
                self._rest(None, CHECK_INTERVAL)
                delay = FIRST_DELAY
        self.channel.close()

    def _deliver(self) -> None:
        self.channel.show(list(self._states.values()))
        while not self._dismissed and (first := self.outbox.first(self._released)):
            serial, event = first
            try:
                self.channel.send(event)
            except RefusedError as error:
                self.outbox.remove(serial, lost=True)
                self.report_loss(1, str(error))
            else:
                self.outbox.remove(serial)

    def _rest(self, trouble: str | None, seconds: float) -> None:
        if trouble != self._trouble and not self._dismissed:
            if trouble:
                log.warning("%s: %s; events wait in the outbox", self.channel.name, trouble)
            else:
                log.info("%s: delivering again", self.channel.name)
        with self._changed:
            self._trouble, self._idle = trouble, not (trouble or self._wanted)
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: self._dismissed or (self._wanted and not trouble), seconds
            )
