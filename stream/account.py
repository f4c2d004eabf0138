"""Keeps count of one stream."""

import asyncio
import logging
from dataclasses import dataclass, field

from foveate.stream.faults import describe
from foveate.stream.models import SharedModel
from foveate.stream.status import Failure, Position, Tally

log = logging.getLogger(__name__)


@dataclass
class Account:
    """The running record of a stream, which goes on when its source has to be read again."""

    name: str
    model: SharedModel
    tally: Tally = field(default_factory=Tally)
    owed: int = 0
    """Items of a finite source that were taken, and will be taken again."""
    trouble: str | None = None
    reopenings: int = 0
    glimpses: set[asyncio.Future[bytes]] = field(default_factory=set)
    """Those who wait for a copy of the next item."""

    def take(self) -> None:
        if self.owed:
            self.owed -= 1
        else:
            self.tally.taken += 1

    def set_aside(self, at: Position, error: Exception) -> None:
        reason = describe(error)
        self.tally.set_aside(Failure(*at, reason))
        log.warning("%s: set aside: %s", self.name, reason, extra={"stream": self.name, "at": at})
        log.debug("%s", "".join(getattr(error, "__notes__", ())), extra={"stream": self.name})

    def report(self, error: Exception) -> None:
        """Note that the source is to be opened again. An outage is logged once."""
        self.reopenings += 1
        if self.trouble != (reason := describe(error)):
            log.warning("%s: %s; trying again", self.name, reason, extra={"stream": self.name})
        self.trouble = reason
