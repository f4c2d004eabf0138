"""The record on disk that ties each stream's position to what its sinks hold."""

import fcntl
import json
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from foveate.stream.protocols import InputError, State
from foveate.stream.status import Failure, Position, Tally

APPLICATION_ID = int.from_bytes(b"FovL")
FORMAT = 1


@dataclass(frozen=True)
class Checkpoint:
    fingerprints: dict[str, str]
    """Digests of what the stream was made of, by the words that name each to the user."""
    tally: Tally
    operators: list[State]
    sinks: list[State]
    progress: Literal["reading", "written", "published"]
    """`written` means that only the sinks' `finish` remains."""

    def to_json(self) -> str:
        return json.dumps({**vars(self), "tally": vars(self.tally)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        tally = Tally(**fields.pop("tally"))
        tally.drops = Counter(tally.drops)
        tally.failures = tuple(Failure(*failure) for failure in tally.failures)
        tally.position = Position(*tally.position)
        return cls(tally=tally, **fields)


class Ledger:
    """An SQLite file with the last checkpoint of each stream. One run at a time may hold it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.Lock()
        with ExitStack() as resources, self._access():
            # A lock of SQLite's own would also shut out those who only want to look.
            lock = resources.enter_context(Path(f"{path.resolve()}.lock").open("w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{path}: another run is using this ledger") from None
            database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._database = resources.enter_context(closing(database))
            self._prepare()
            self._resources = resources.pop_all()

    def load(self, stream: str) -> Checkpoint | None:
        with self._access():
            query = "SELECT checkpoint FROM streams WHERE name = ?"
            row = self._database.execute(query, [stream]).fetchone()
        return Checkpoint.from_json(row[0]) if row else None

    def store(self, stream: str, checkpoint: Checkpoint) -> None:
        row = [stream, checkpoint.to_json()]
        with self._access():
            self._database.execute("REPLACE INTO streams VALUES (?, ?)", row)

    def close(self) -> None:
        with self._turn:
            self._resources.close()

    def _prepare(self) -> None:
        application, version, tables = self._database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables == 0:
            self._database.executescript(f"""
                BEGIN;
                PRAGMA application_id = {APPLICATION_ID};
                PRAGMA user_version = {FORMAT};
                CREATE TABLE streams (name TEXT PRIMARY KEY, checkpoint TEXT NOT NULL);
                COMMIT;
            """)
        elif application != APPLICATION_ID:
            raise InputError(f"{self.path}: this database is not a ledger")
        elif version != FORMAT:
            raise InputError(
                f"{self.path}: the ledger has format {version}, and this Foveate reads {FORMAT}"
            )
        self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{self.path}: cannot use the ledger: {cause}") from None
