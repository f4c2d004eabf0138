"""The table of a feed's scenes, which lies in the ledger's file. It holds no addresses."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from foveate.operators.frame import Result
from foveate.stream.protocols import InputError, State

BUSY_SECONDS = 30
_TABLE = """
    CREATE TABLE IF NOT EXISTS scenes (
        issue INTEGER PRIMARY KEY, stream TEXT, name TEXT, revision TEXT, acquired TEXT,
        state TEXT DEFAULT 'pending', reason TEXT, objects INTEGER DEFAULT 0,
        width INTEGER, height INTEGER, first_part INTEGER, parts INTEGER,
        parts_done INTEGER DEFAULT 0, changed REAL
    );
    CREATE INDEX IF NOT EXISTS scenes_by_name ON scenes (stream, name);
    CREATE INDEX IF NOT EXISTS scenes_by_part ON scenes (stream, first_part);
"""
_NOW = "(julianday('now') - 2440587.5) * 86400"


class Entry(NamedTuple):
    """One try at one revision of a scene. It has parts once its turn has come and it has opened."""

    issue: int
    stream: str
    name: str
    revision: str
    acquired: str | None
    state: Literal["pending", "done", "failed"]
    reason: str | None
    objects: int
    width: int
    height: int
    first_part: int | None
    parts: int | None
    parts_done: int
    changed: float
    """In Unix seconds."""


@dataclass(frozen=True)
class Journal:
    path: Path
    stream: str

    def entries(self) -> list[Entry]:
        return self._select("ORDER BY issue")

    def holding(self, part: int) -> Entry | None:
        """The entry that a part belongs to."""
        found = self._select("AND first_part <= ? ORDER BY first_part DESC LIMIT 1", part)
        return next((e for e in found if part < (e.first_part or 0) + (e.parts or 0)), None)

    def waiting(self) -> Entry | None:
        return next(iter(self._select("AND first_part IS NULL ORDER BY issue LIMIT 1")), None)

    def add(self, scenes: list[tuple[str, str, str | None]]) -> None:
        """Queue each (name, revision, acquired) that is not pending already."""
        with self._transaction() as database:
            database.executemany(
                f"""INSERT INTO scenes (stream, name, revision, acquired, changed)
                SELECT :stream, :name, :revision, :acquired, {_NOW} WHERE NOT EXISTS (
                    SELECT * FROM scenes WHERE stream = :stream AND name = :name
                    AND revision = :revision AND state = 'pending')""",
                [
                    {"stream": self.stream, "name": name, "revision": revision, "acquired": taken}
                    for name, revision, taken in scenes
                ],
            )

    def begin(
        self, issue: int, first_part: int, parts: int, size: tuple[int, int], refusal: str | None
    ) -> None:
        with self._transaction() as database:
            database.execute(
                f"""UPDATE scenes SET first_part = ?, parts = ?, width = ?, height = ?, reason = ?,
                state = ?, changed = {_NOW} WHERE issue = ? AND first_part IS NULL""",
                [first_part, parts, *size, refusal, "failed" if refusal else "pending", issue],
            )

    def advance(self, issue: int, parts_done: int, result: Result) -> None:
        state = "pending" if not result.closes else "failed" if result.failure else "done"
        objects = result.earlier + len(result.detections)
        with self._transaction() as database:
            database.execute(
                f"""UPDATE scenes SET state = ?, reason = ?, objects = ?, changed = {_NOW},
                parts_done = iif(?, parts, ?), acquired = coalesce(?, acquired) WHERE issue = ?""",
                [
                    *(state, result.failure, objects, state == "done", parts_done),
                    *(result.place.acquired, issue),
                ],
            )

    def _select(self, rest: str, *values: object) -> list[Entry]:
        with self._transaction() as database:
            query = f"SELECT * FROM scenes WHERE stream = ? {rest}"
            return [Entry(*row) for row in database.execute(query, [self.stream, *values])]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            address = f"{self.path.absolute().as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, BUSY_SECONDS, uri=True)) as database, database:
                database.executescript(_TABLE)
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: cannot use the ledger: {error}") from None


class Bookkeeper:
    """A feed's last `Sink`: a scene is marked done only once the others have committed it."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.open(None)

    def open(self, state: State) -> None:
        self._pieces: int = state or 0
        self._news: dict[int, tuple[int, Result]] = {}

    def write(self, result: Result) -> None:
        self._pieces = 1 if result.opens else self._pieces + 1
        self._news[result.place.issue] = self._pieces, result

    def commit(self) -> State:
        for issue, (pieces, result) in self._news.items():
            self._journal.advance(issue, pieces, result)
        self._news = {}
        return self._pieces

    def finish(self) -> None:
        """Each commit has said all."""

    def close(self) -> None:
        """No connection is kept."""
