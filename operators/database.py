"""SQLite files of our own: marked with their kind and format, durable, and safe from any thread."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar

from foveate.stream.protocols import InputError


class Database:
    """One process at a time may hold it."""

    KIND: ClassVar[str]
    MARK: ClassVar[bytes]
    FORMAT: ClassVar[int]
    SCHEMA: ClassVar[str]

    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.RLock()
        with ExitStack() as resources, self._access():
            database = sqlite3.connect(path, timeout=0, check_same_thread=False)
            self._database = resources.enter_context(closing(database))
            self._prepare()
            resources.pop_all()

    def close(self) -> None:
        with self._turn:
            self._database.close()

    def _rows(self, query: str, *values: object) -> list[Any]:
        """Run one statement as a transaction."""
        with self._access(), self._database:
            return self._database.execute(query, values).fetchall()

    def _one(self, query: str) -> int:
        with self._access():
            return int(self._database.execute(query).fetchone()[0])

    def _prepare(self) -> None:
        self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
        if self._one("SELECT count(*) FROM sqlite_master") == 0:
            self._database.executescript(f"""
                BEGIN;
                PRAGMA application_id = {int.from_bytes(self.MARK)};
                PRAGMA user_version = {self.FORMAT};
                {self.SCHEMA}
                COMMIT;
            """)
        elif self._one("PRAGMA application_id") != int.from_bytes(self.MARK):
            raise InputError(f"{self.path}: this database is no {self.KIND}")
        elif (version := self._one("PRAGMA user_version")) != self.FORMAT:
            raise InputError(
                f"{self.path}: the {self.KIND} has format {version}, "
                f"and this Foveate reads {self.FORMAT}"
            )
        self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except (sqlite3.Error, OverflowError) as error:
            raise InputError(f"{self.path}: cannot use the {self.KIND}: {error}") from None
