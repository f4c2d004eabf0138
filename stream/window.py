"""Puts the items that many lanes are working on back in the source's order."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from foveate.stream.status import Position


class Entry(NamedTuple):
    position: Position
    arrived: float
    """On the monotonic clock."""
    outcome: asyncio.Future[bytes]


@dataclass(eq=False)
class Section:
    """The entries of one part."""

    next: Position
    entries: deque[Entry] = field(default_factory=deque)
    ended: bool = False


class Window:
    """The first part may run `lead` items ahead of delivery; the later ones share `size`."""

    def __init__(self, start: Position, lead: int, size: int) -> None:
        self.position = start
        self.count = 0
        self._sealed = False
        self._abandoned = False
        self._lead = lead
        self._size = size
        self._sections: deque[Section] = deque()
        self._changed = asyncio.Event()

    @property
    def exhausted(self) -> bool:
        waiting = self._sections and self._sections[0].entries and not self._abandoned
        return self._sealed and not waiting

    def can_open(self) -> bool:
        return max(self.count, len(self._sections)) < self._size

    def can_add(self, section: Section) -> bool:
        if section is self._sections[0]:
            return len(section.entries) < self._lead
        return self.count < self._size

    def open(self, start: Position) -> Section:
        self._sections.append(section := Section(start))
        return section

    def add(self, section: Section, outcome: asyncio.Future[bytes], arrived: float) -> None:
        section.entries.append(Entry(section.next, arrived, outcome))
        section.next = Position(section.next.part, section.next.item + 1)
        self.count += 1
        outcome.add_done_callback(self.notify)

    def end(self, section: Section) -> None:
        section.ended = True
        self._advance()

    def seal(self) -> None:
        """Nothing more will be added."""
        self._sealed = True
        self.notify()

    def first(self) -> Entry | None:
        """The next entry in order, if its outcome is known."""
        entries = self._sections[0].entries if self._sections and not self._abandoned else None
        return entries[0] if entries and entries[0].outcome.done() else None

    def pop(self) -> None:
        part, item = self._sections[0].entries.popleft().position
        self.position = Position(part, item + 1)
        self.count -= 1
        self._advance()

    def abandon(self) -> None:
        """Stop work on the entries, and give out no more. They still count."""
        self._abandoned = True
        self.seal()
        for section in self._sections:
            for entry in section.entries:
                entry.outcome.cancel()

    def notify(self, _: object = None) -> None:
        self._changed.set()

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait for a condition that can only come true with a `notify`, and say if it did."""
        if not condition():
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    while not condition():
                        self._changed.clear()
                        await self._changed.wait()
        return bool(condition())

    def _advance(self) -> None:
        while self._sections and self._sections[0].ended and not self._sections[0].entries:
            self.position = Position(self._sections.popleft().next.part + 1, 0)
        self.notify()
