"""Video whose frames say what has changed since the one before."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import inf

from foveate.operators.changes import ChangeFinder
from foveate.operators.frame import Frame
from foveate.stream.protocols import Part, Source, Unreadable

FRESH_EVERY, FRESH_SECONDS = 30, 3.0
"""A whole frame is looked at after so many frames or so long, whichever comes first."""


@dataclass(frozen=True)
class Steady:
    """A `Source`. Its results need `Carry`, to fill in what did not change."""

    source: Source
    object_size: float

    @property
    def live(self) -> bool:
        return self.source.live

    @property
    def fingerprint(self) -> str:
        return f"{self.source.fingerprint} steadily"

    def parts(self, start: int) -> Iterator[Part]:
        return (_SteadyPart(part, self.live, self.object_size) for part in self.source.parts(start))


@dataclass
class _SteadyPart:
    part: Part
    live: bool
    object_size: float

    def read(self, start: int) -> Iterator[Frame | Unreadable]:
        """A file is taken up from its last whole frame, to go on just as it would have."""
        self._find = ChangeFinder(self.object_size)
        self._fresh, self._model = (-1, -inf), ""
        earlier = 0 if self.live else start % FRESH_EVERY
        items = self.part.read(start - earlier)
        for item in islice(items, earlier):
            self.admit(item, "")
        yield from items

    def admit(self, item: Frame | Unreadable, model: str) -> Frame | Unreadable:
        if isinstance(item, Unreadable) or item.place.time is None:
            return item
        period, time = item.place.frame // FRESH_EVERY, item.place.time
        overdue = period != self._fresh[0] or not 0 <= time - self._fresh[1] < FRESH_SECONDS
        changes = self._find(item.picture.planes[0], overdue or self._model not in ("", model))
        self._model = model
        if changes is None:
            self._fresh = period, time
        return replace(item, changes=changes)
