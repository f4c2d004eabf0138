"""What a source, stage, operator and sink must do to run on the engine.

    source -> stage -> stage -> ...      in a lane, many items at once
           -> operator -> ... -> sinks   one result at a time, in the source's order

Items and results are any picklable values. Large NumPy arrays inside an item travel through shared
memory and arrive read-only.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from numpy.typing import DTypeLike, NDArray

State: TypeAlias = Any
"""Whatever an operator or sink needs to carry on later; it must survive a trip through JSON."""


class InputError(Exception):
    """Something the user gave cannot be used. The message names it and the cause, in one line."""


class Version(NamedTuple):
    """The name of one immutable model: the training it descends from, and its turn in that line."""

    lineage: str
    number: int

    def __str__(self) -> str:
        return f"{self.lineage}.{self.number}"


class Versioned(Protocol):
    """A model, as the engine sees it: a value that every stage receives beside each item."""

    @property
    def version(self) -> Version: ...

    @property
    def fingerprint(self) -> str:
        """Differs whenever results could: for another version, or the same with other settings."""


@dataclass(frozen=True)
class Unreadable:
    """Stands in for an item that a part could not read, so that it is counted and reported."""

    reason: str


class Part(Protocol):
    """A picklable piece of a source that one reader reads from end to end: a file, a tile.

    It may have `admit(item, model)`, which gives what enters the lane in the item's place. It sees
    in order just the items that are not dropped, with the fingerprint of the model that each gets.
    """

    def read(self, start: int) -> Iterator[Any]:
        """Yield the items from the `start`-th on, or `Unreadable` in an item's place."""


def admitted(part: Part | None, item: Any, model: str) -> Any:
    admit = getattr(part, "admit", None)
    return item if admit is None else admit(item, model)


class Source(Protocol):
    """A description of some input. A position in it is (part number, item number)."""

    @property
    def live(self) -> bool:
        """Whether items arrive on their own clock. If so, only the newest waits for a slot."""

    @property
    def fingerprint(self) -> str:
        """Differs whenever a saved position would mean other data."""

    def parts(self, start: int) -> Iterable[Part]:
        """Yield the parts from the `start`-th on. Different lanes may read them at once."""


class Allocator(Protocol):
    """Gives uninitialised arrays that the next stage can read without a copy, like `np.empty`."""

    def __call__(self, shape: tuple[int, ...], dtype: DTypeLike, /) -> NDArray[Any]: ...


class Stage(Protocol):
    """A pure, picklable function, so that any item can be redone. It is known by its `__name__`."""

    @property
    def __name__(self) -> str: ...

    def __call__(self, item: Any, model: Any, allocate: Allocator, /) -> Any: ...


class Notice:
    """What an operator has to say beside its results, such as an alert.

    It passes the later operators by, and reaches only the sinks that have `takes_notices = True`.
    """


class Operator(Protocol):
    """A step with a memory. It sees one stream's results in order.

    It may have two more methods, which give values as `process` does. `idle(seconds)` is called
    about once a second while a live stream has had no result for so long, and `stop()` when any
    stream stops short of its end.
    """

    def restore(self, state: State) -> None:
        """Go back to a saved state, or to the beginning if it is None."""

    def process(self, result: Any) -> Iterable[Any]: ...

    def finish(self) -> Iterable[Any]:
        """Give up whatever is still held, because the source has ended."""

    def save(self) -> State: ...


class Stateless:
    """A base for an `Operator` that holds nothing back, and has nothing to save."""

    def restore(self, state: State) -> None:
        pass

    def finish(self) -> Iterable[Any]:
        return ()

    def save(self) -> State:
        return None


class Sink(Protocol):
    """A destination for one stream's results.

    A sink or operator may have a `fingerprint`, such as its path. A saved state goes back only to
    one of the same type and fingerprint. One that cannot take back what it has sent may have a
    `confirm()`, which is called once no crash can undo its latest commit.
    """

    def open(self, state: State) -> None:
        """Go back to a commit, forgetting all written since, or start afresh if it is None."""

    def write(self, result: Any) -> None: ...

    def commit(self) -> State:
        """Make everything written so far durable, and return the state that `open` goes back to."""

    def finish(self) -> None:
        """Publish the output after the last commit. Repeating it after a crash does no harm."""

    def close(self) -> None:
        """Release files and connections, finished or not. The sink may be opened again."""
