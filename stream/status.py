"""What the engine tells about itself."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

KEPT_FAILURES = 100
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)
"""The upper bounds of a histogram's buckets, in seconds."""

Phase: TypeAlias = Literal["starting", "running", "retrying", "finished", "stopped", "failed"]


class Position(NamedTuple):
    part: int = 0
    item: int = 0


class Failure(NamedTuple):
    """An item that was set aside."""

    part: int
    item: int
    reason: str


@dataclass
class Tally:
    """What became of a stream's items, over all the runs that shared its ledger."""

    taken: int = 0
    delivered: int = 0
    failed: int = 0
    drops: Counter[str] = field(default_factory=Counter)
    """Live items only: `overrun` by a newer one, or `interrupted` by a lost node or a stop."""
    failures: tuple[Failure, ...] = ()
    """The latest of the failed items."""
    position: Position = field(default_factory=Position)
    """Everything before it is delivered or failed."""

    @property
    def dropped(self) -> int:
        return self.drops.total()

    @property
    def in_flight(self) -> int:
        return self.taken - self.delivered - self.dropped - self.failed

    def set_aside(self, failure: Failure) -> None:
        self.failed += 1
        self.failures = (*self.failures, failure)[-KEPT_FAILURES:]

    def copy(self) -> "Tally":
        return Tally(**{**vars(self), "drops": self.drops.copy()})


@dataclass
class Histogram:
    counts: list[int] = field(default_factory=lambda: [0] * (len(BUCKETS) + 1))
    """One for each of `BUCKETS`, and one for all that is longer."""
    seconds: float = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(BUCKETS, seconds)] += 1
        self.seconds += seconds

    def copy(self) -> "Histogram":
        return Histogram(self.counts.copy(), self.seconds)


@dataclass
class Meters:
    """What the lanes count together."""

    stage_time: defaultdict[str, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    restarts: Counter[str] = field(default_factory=Counter)
    lanes_lost: int = 0


@dataclass(frozen=True)
class StreamStatus:
    phase: Phase
    reason: str | None
    """Why the stream failed, or what it is retrying or waiting for."""
    tally: Tally
    model: str | None
    latency: Histogram
    """From an item's arrival until the sinks have its result."""
    reopenings: int
    """How often the source or a sink had to be opened again."""


@dataclass(frozen=True)
class Status:
    ready: bool
    """Whether some lane has all its workers up, and the engine is not draining."""
    streams: dict[str, StreamStatus]
    lanes: list[str]
    """The node of each lane."""
    queues: dict[str, int]
    """Items at or waiting for each worker, summed over lanes and replicas."""
    meters: Meters
