"""What a user asks the engine to run."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from foveate.stream.protocols import Operator, Sink, Source, Versioned

LIVE_SLOTS = 3
LIVE_READ_TIMEOUT = 30.0
FINITE_READ_TIMEOUT = 300.0


@dataclass(frozen=True)
class Stream:
    """A source, the model that the stages apply to its items, and where the results go."""

    name: str
    source: Source
    model: Versioned | None = None
    operators: Sequence[Operator] = ()
    sinks: Sequence[Sink] = ()
    _: KW_ONLY
    slots: int | None = None
    """Items in a lane at once. By default, enough to keep it busy; fewer if the source is live."""
    window: int = 1024
    """Results of later parts that may wait for an earlier part to end."""
    read_timeout: float | None = None
    """Seconds without an item after which the reader counts as hung."""
    lineage: str | None = None
    """What the ledger knows the model by, if its versions may follow one another in one output."""

    def __post_init__(self) -> None:
        for setting in ("slots", "window", "read_timeout"):
            if (value := getattr(self, setting)) is not None and not value > 0:
                raise ValueError(f"{self.name}: {setting} must be positive, not {value}")

    def quota(self, workers: int) -> int:
        """Slots in a lane of so many workers: one for each, one being read, and one waiting."""
        return self.slots or (min(workers + 1, LIVE_SLOTS) if self.source.live else workers + 2)

    @property
    def patience(self) -> float:
        return self.read_timeout or (LIVE_READ_TIMEOUT if self.source.live else FINITE_READ_TIMEOUT)
