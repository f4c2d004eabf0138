"""A source of scenes that keep arriving. None is dropped, and no bad one stops the rest."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from foveate.operators.frame import Frame, Tiling
from foveate.operators.imagery import Viewing
from foveate.operators.picture import COLOUR_PLANES
from foveate.operators.plain import printable
from foveate.operators.sources.files import Unusable
from foveate.operators.sources.journal import Entry, Journal
from foveate.operators.sources.listing import File
from foveate.operators.sources.tiles import OpenScene, Tile, blank, count_tiles, cut
from foveate.operators.urls import without_secrets
from foveate.stream.protocols import InputError, Part, Unreadable

RETRY_POLLS = (1, 10, 100, 1000)
"""How many polls a failed scene waits before each further try. A new revision starts over."""
REMEMBERED_FAILURES = 16


class Offer(NamedTuple):
    file: File
    revision: str
    """Differs when the scene is reissued."""
    mask: str | None = None
    """The scene's own, such as a catalogue's cloud mask."""


class Supplier(Protocol):
    @property
    def name(self) -> str:
        """What messages call it. It holds no secret."""

    def offers(self) -> list[Offer]:
        """Every scene that is whole and can be read now."""


@dataclass(frozen=True)
class Feed:
    """A `Source`. Its journal numbers the parts, so a position means the same after a restart."""

    supplier: Supplier
    journal: Journal
    tiling: Tiling
    viewing: Viewing
    poll: float | None
    """Seconds between looks for new scenes. With None there is one look, and the feed ends."""

    live = False
    workload = None

    @property
    def name(self) -> str:
        return self.supplier.name

    @property
    def given(self) -> tuple[Path, ...]:
        """The folder that it reads, if it reads one."""
        return (Path(self.name),) if Path(self.name).is_dir() else ()

    @property
    def fingerprint(self) -> str:
        return repr((self.name, self.tiling, self.viewing))

    def parts(self, start: int) -> Iterator[Part]:
        while True:
            offers = {printable(offer.file.name): offer for offer in self.supplier.offers()}
            self.journal.add(self._due(offers))
            while entry := self.journal.holding(start) or self._begin(start, offers):
                for part in islice(
                    self._parts_of(entry, offers), start - (entry.first_part or 0), None
                ):
                    start += 1
                    yield part
            if self.poll is None:
                return
            time.sleep(self.poll)

    def sample(self) -> Iterator[Part]:
        """The tiles of what is on offer, without touching the journal."""
        for offer in self.supplier.offers():
            yield from self._tiles(offer, OpenScene(offer.file, self._viewing(offer)).view.size)

    def _due(self, offers: dict[str, Offer]) -> list[tuple[str, str, str | None]]:
        entries = self.journal.entries()
        latest = {entry.name: entry for entry in entries}
        tries = Counter((entry.name, entry.revision) for entry in entries)

        def is_due(name: str, revision: str) -> bool:
            entry = latest.get(name)
            if entry is None or entry.revision != revision:
                return True
            if entry.state != "failed" or tries[name, revision] > len(RETRY_POLLS):
                return False
            wait = RETRY_POLLS[tries[name, revision] - 1] * (self.poll or float("inf"))
            return time.time() > entry.changed + wait

        return [
            (name, offer.revision, offer.file.acquired)
            for name, offer in offers.items()
            if is_due(name, offer.revision)
        ]

    def _begin(self, part: int, offers: dict[str, Offer]) -> Entry | None:
        """Give the next waiting scene its parts. One that is refused has one, which says why."""
        if (entry := self.journal.waiting()) is None:
            return None
        try:
            size = self._size(entry, offers)
        except Exception as error:  # Whatever a strange file makes a library raise.
            why = (
                str(error)
                if isinstance(error, InputError)
                else f"{entry.name}: {without_secrets(error)}"
            )
            self.journal.begin(entry.issue, part, 1, (0, 0), printable(why))
        else:
            self.journal.begin(entry.issue, part, count_tiles(size, self.tiling), size, None)
        return self.journal.holding(part)

    def _size(self, entry: Entry, offers: dict[str, Offer]) -> tuple[int, int]:
        if (offer := _offer_for(entry, offers)) is None:
            raise InputError(_gone(entry))
        file, viewing = offer.file, self._viewing(offer)
        try:
            view = OpenScene(file, viewing).view
        except InputError:
            if file.remote is None:
                raise
            view = OpenScene(file._replace(remote=file.remote.renewed()), viewing).view
        if view.resolution is None:
            raise InputError(f"{entry.name}: has no known place on the map")
        wanted = len(viewing.imagery.bands) if viewing.imagery else 0
        if wanted not in (0, 1, COLOUR_PLANES, planes := view.scene.planes):
            raise InputError(f"{entry.name}: has {planes} bands, but the model needs {wanted}")
        return view.size

    def _parts_of(self, entry: Entry, offers: dict[str, Offer]) -> Iterator[Part]:
        if entry.width == 0:
            yield Unusable(str(entry.reason))
            return
        offer, failure = _offer_for(entry, offers), None
        if offer is None:
            offer, failure = Offer(File(Path(entry.name), (0, 0)), entry.revision), _gone(entry)
        offer = offer._replace(file=offer.file._replace(issue=entry.issue))
        for tile in self._tiles(offer, (entry.width, entry.height)):
            yield FeedTile(tile, failure)

    def _tiles(self, offer: Offer, size: tuple[int, int]) -> Iterator[Tile]:
        for window, core in cut(size, self.tiling):
            yield Tile(offer.file, self._viewing(offer), size, window, core, essential=True)

    def _viewing(self, offer: Offer) -> Viewing:
        return replace(self.viewing, mask=offer.mask or self.viewing.mask)


def _offer_for(entry: Entry, offers: dict[str, Offer]) -> Offer | None:
    offer = offers.get(entry.name)
    return offer if offer and offer.revision == entry.revision else None


def _gone(entry: Entry) -> str:
    return f"{entry.name}: was removed or replaced before it had been read"


_failures: deque[tuple[File, str]] = deque(maxlen=REMEMBERED_FAILURES)
"""So that the other tiles of a scene that has failed do not each wait out their own retries."""


@dataclass(frozen=True)
class FeedTile:
    """A `Part` that always gives a frame, so that its scene always closes and says what failed."""

    tile: Tile
    failure: str | None

    def read(self, start: int) -> Iterator[Frame | Unreadable]:
        if start > 0:
            return
        file = self.tile.file
        failure = self.failure or next((why for bad, why in list(_failures) if bad == file), None)
        if failure is not None:
            yield blank(self.tile.place, failure)
            return
        try:
            frame = self.tile.frame()
        except InputError as error:
            _failures.append((file, str(error)))
            yield blank(self.tile.place, str(error))
            yield Unreadable(str(error))
        else:
            yield frame
