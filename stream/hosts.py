"""The objects that a runner hosts on a lane's node. They compute and read, and decide nothing."""

import threading
import time
from collections import deque
from collections.abc import Collection, Generator, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]

from foveate.stream.faults import HostError, ItemError, NoRoomError, blaming
from foveate.stream.protocols import InputError, Part, Stage, Unreadable, admitted
from foveate.stream.slots import Lease, Slots, Ticket

LIVE_POLL = 0.5
"""The longest that a call waits for a live item, in seconds."""
UNREPORTED_FAILURES = 100

_NOTHING: Any = object()


class Job(NamedTuple):
    ticket: Ticket
    model: str
    """The model's fingerprint."""
    move_to: Lease | None
    """A new slot to do the work in, because an earlier attempt may still be writing to the old."""


class StageHost:
    """Runs one stage, or several that are fused. The last one's message is the whole result."""

    def __init__(self, directory: str, stages: Sequence[Stage], last: bool) -> None:
        self._slots = Slots(directory)
        self._stages = stages
        self._last = last
        self._models: dict[str, Any] = {}

    def load(self, fingerprint: str, model: Any) -> None:
        self._models[fingerprint] = model

    def unload(self, fingerprints: Collection[str]) -> None:
        for fingerprint in fingerprints:
            del self._models[fingerprint]

    def run(self, job: Job) -> tuple[Ticket, list[float]]:
        """Return the next ticket, and the seconds that each stage took."""
        ticket, seconds = job.ticket, []
        slot = self._slots.resume(ticket)
        if job.move_to is not None:
            old, slot = slot, self._slots.begin(job.move_to)
            slot.copy(old)
        with blaming(self._stages[0].__name__):
            item = slot.unpack(ticket.message)
        for stage in self._stages:
            started = time.perf_counter()
            with blaming(stage.__name__):
                item = stage(item, self._models[job.model], slot.allocate)
            seconds.append(time.perf_counter() - started)
        with blaming(self._stages[-1].__name__):
            if self._last:
                return slot.pack(None)._replace(message=cloudpickle.dumps(item)), seconds
            return slot.pack(item), seconds

    def close(self) -> None:
        self._slots.close()


class Request(NamedTuple):
    lease: Lease | None
    """Where to put the next item. Without one, a live reader only reports its counts."""
    part: Part | None = None
    """A part to open at `start` first."""
    start: int = 0
    peek: bool = False
    """Whether to see if the item is the last, which saves a call on parts that have only one."""
    copy: bool = False
    """Whether to send a copy of the item back."""
    model: str = ""


class Reading(NamedTuple):
    ticket: Ticket | None = None
    unreadable: Sequence[str] = ()
    ended: bool = False
    dropped: int = 0
    age: float = 0.0
    """Seconds since a live part last gave anything."""
    copy: bytes | None = None


class FiniteReader:
    """Reads an item when asked to."""

    def __init__(self, directory: str) -> None:
        self._slots = Slots(directory)
        self._reading = _read(None, 0)
        self._items: Iterator[Any] = self._reading
        self._model = ""

    def take(self, request: Request) -> Reading:
        assert request.lease is not None
        with blaming("the reader"):
            self._model = request.model
            if (part := request.part) is not None:
                self._reading.close()
                self._reading = _read(part, request.start)
                self._items = (admitted(part, item, self._model) for item in self._reading)
            slot = self._slots.begin(request.lease)
            item = next(self._items, _NOTHING)
            if item is _NOTHING:
                return Reading(ended=True)
            if isinstance(item, Unreadable):
                return Reading(unreadable=[item.reason])
            try:
                ticket = slot.pack(item)
            except NoRoomError:
                self._items = chain([item], self._items)
                raise
            copy = cloudpickle.dumps(item) if request.copy else None
            return Reading(ticket, ended=request.peek and self._at_end(), copy=copy)

    def close(self) -> None:
        self._reading.close()
        self._slots.close()

    def _at_end(self) -> bool:
        try:
            ahead = list(islice(self._items, 1))
        except Exception as error:
            self._items = _raise_when_read(error)
            return False
        self._items = chain(ahead, self._items)
        return not ahead


def _read(part: Part | None, start: int) -> Generator[Any, None, None]:
    if part is not None:
        yield from part.read(start)


def _raise_when_read(error: Exception) -> Iterator[Any]:
    yield from ()
    raise error


class LiveReader:
    """Reads all the time, and keeps only the newest item."""

    def __init__(self, directory: str) -> None:
        self._slots = Slots(directory)
        self._changed = threading.Condition()
        self._newest = _NOTHING
        self._arrived = time.monotonic()
        self._dropped = 0
        self._unreadable: deque[str] = deque()
        self._end: Exception | None = None
        self._part: Part | None = None
        self._pumping = False
        self._closed = False

    def take(self, request: Request) -> Reading:
        """Raises the reason why the part ended, once all that came before has been reported."""
        if request.part is not None and not self._pumping:
            self._pumping, self._end, self._arrived = True, None, time.monotonic()
            self._part = request.part
            threading.Thread(target=self._pump, args=[request], daemon=True).start()
        slot = self._slots.begin(request.lease) if request.lease else None
        with self._changed, blaming("the reader"):
            ticket = copy = None
            if slot is not None:
                self._changed.wait_for(self._has_news, LIVE_POLL)
                if self._newest is not _NOTHING:
                    copy = cloudpickle.dumps(self._newest) if request.copy else None
                    ticket = slot.pack(admitted(self._part, self._newest, request.model))
                    self._newest = _NOTHING
            age = time.monotonic() - self._arrived
            reading = Reading(ticket, list(self._unreadable), False, self._dropped, age, copy)
            self._dropped = 0
            self._unreadable.clear()
        if self._end and not (ticket or reading.unreadable or reading.dropped):
            raise self._end
        return reading

    def close(self) -> None:
        self._closed = True
        self._slots.close()

    def _has_news(self) -> bool:
        return self._newest is not _NOTHING or self._end is not None

    def _pump(self, request: Request) -> None:
        end: Exception = ItemError("the source ended")
        try:
            with blaming("the reader"):
                for item in _read(request.part, request.start):
                    if self._closed:
                        break
                    self._offer(item)
        except (InputError, ItemError) as error:
            end = error
        except BaseException:
            end = HostError("reader died")
        with self._changed:
            self._pumping, self._end = False, end
            self._changed.notify()

    def _offer(self, item: Any) -> None:
        with self._changed:
            self._arrived = time.monotonic()
            if not isinstance(item, Unreadable):
                self._dropped += self._newest is not _NOTHING
                self._newest = item
                self._changed.notify()
            elif len(self._unreadable) < UNREPORTED_FAILURES:
                self._unreadable.append(item.reason)
            else:
                self._dropped += 1
