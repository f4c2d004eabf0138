"""Events that wait on disk until they have been delivered."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from foveate.operators.tracking.notices import Event
from foveate.stream.protocols import InputError

APPLICATION_ID = int.from_bytes(b"FovO")
FORMAT = 1
_SIZE = "length(fields) + ifnull(length(crop), 0)"


class Outbox:
    """A queue in SQLite, for use from any thread. Past `limit` bytes, the oldest are lost."""

    def __init__(self, path: Path, limit: float) -> None:
        self.path, self._limit = path, limit
        self._turn = threading.RLock()
        with ExitStack() as resources, self._access():
            database = sqlite3.connect(path, timeout=0, check_same_thread=False)
            self._database = resources.enter_context(closing(database))
            self._prepare()
            self._bytes = self._one(f"SELECT ifnull(sum({_SIZE}), 0) FROM events")
            resources.pop_all()

    def add(self, events: Sequence[Event]) -> int:
        """Store them durably, and return how many older ones had to make room."""
        rows = [(json.dumps(event.fields), event.crop) for event in events]
        with self._access(), self._database:
            self._database.executemany("INSERT INTO events (fields, crop) VALUES (?, ?)", rows)
            size, lost = self._bytes + sum(len(text) + len(crop or b"") for text, crop in rows), 0
            while size > self._limit:
                size -= self._delete("serial = (SELECT min(serial) FROM events)")
                lost += 1
            self._count_lost(lost)
            self._database.commit()
            self._bytes = size
        return lost

    def first(self, up_to: int) -> tuple[int, Event] | None:
        """The oldest event and its serial number, if that is at most `up_to`."""
        with self._access():
            query = "SELECT * FROM events WHERE serial <= ? ORDER BY serial LIMIT 1"
            row = self._database.execute(query, [up_to]).fetchone()
        return row and (row[0], Event(json.loads(row[1]), row[2]))

    def remove(self, serial: int, lost: bool = False) -> None:
        with self._access(), self._database:
            self._bytes -= self._delete("serial = ?", serial)
            self._count_lost(int(lost))

    def forget_after(self, serial: int) -> None:
        with self._access(), self._database:
            self._bytes -= self._delete("serial > ?", serial)

    @property
    def last_serial(self) -> int:
        return self._one("SELECT ifnull(max(seq), 0) FROM sqlite_sequence")

    @property
    def lost(self) -> int:
        """Events that were never delivered, over the life of the file."""
        return self._one("SELECT lost FROM losses")

    def close(self) -> None:
        with self._turn:
            self._database.close()

    def _delete(self, condition: str, *values: int) -> int:
        """Return the bytes freed."""
        query = f"DELETE FROM events WHERE {condition} RETURNING {_SIZE}"
        return sum(size for (size,) in self._database.execute(query, values))

    def _count_lost(self, count: int) -> None:
        if count:
            self._database.execute("UPDATE losses SET lost = lost + ?", [count])

    def _one(self, query: str) -> int:
        with self._access():
            return int(self._database.execute(query).fetchone()[0])

    def _prepare(self) -> None:
        self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
        if self._one("SELECT count(*) FROM sqlite_master") == 0:
            self._database.executescript(f"""
                BEGIN;
                PRAGMA application_id = {APPLICATION_ID};
                PRAGMA user_version = {FORMAT};
                CREATE TABLE events (
                    serial INTEGER PRIMARY KEY AUTOINCREMENT, fields TEXT NOT NULL, crop BLOB
                );
                CREATE TABLE losses AS SELECT 0 AS lost;
                COMMIT;
            """)
        elif self._one("PRAGMA application_id") != APPLICATION_ID:
            raise InputError(f"{self.path}: this database is not an outbox")
        elif (version := self._one("PRAGMA user_version")) != FORMAT:
            raise InputError(
                f"{self.path}: the outbox has format {version}, and this Foveate reads {FORMAT}"
            )
        self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: cannot use the outbox: {error}") from None
