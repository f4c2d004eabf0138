"""Events that wait on disk until they have been delivered."""

import json
from collections.abc import Sequence
from pathlib import Path

from foveate.operators.database import Database
from foveate.operators.tracking.notices import Event

_SIZE = "length(fields) + ifnull(length(crop), 0)"


class Outbox(Database):
    """A queue. Past `limit` bytes, the oldest are lost."""

    KIND, MARK, FORMAT = "outbox", b"FovO", 1
    SCHEMA = """
        CREATE TABLE events (
            serial INTEGER PRIMARY KEY AUTOINCREMENT, fields TEXT NOT NULL, crop BLOB
        );
        CREATE TABLE losses AS SELECT 0 AS lost;
    """

    def __init__(self, path: Path, limit: float) -> None:
        super().__init__(path)
        self._limit = limit
        self._bytes = self._one(f"SELECT ifnull(sum({_SIZE}), 0) FROM events")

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

    def _delete(self, condition: str, *values: int) -> int:
        """Return the bytes freed."""
        query = f"DELETE FROM events WHERE {condition} RETURNING {_SIZE}"
        return sum(size for (size,) in self._database.execute(query, values))

    def _count_lost(self, count: int) -> None:
        if count:
            self._database.execute("UPDATE losses SET lost = lost + ?", [count])
