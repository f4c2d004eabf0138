"""Files that grow by commits: they can go back to one, and appear whole or not at all."""

import fcntl
import os
import zlib
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import TypeAlias

from foveate.operators.atomic import publish, sync, writing
from foveate.stream.protocols import InputError

Mark: TypeAlias = list[int]
"""A commit: the file's length, and a checksum by which to know that it is still that file."""

CHECKED_BYTES = 1 << 16
MAX_STEM = 50
"""Characters of the output's name kept in its spool's, which must fit in 255 bytes."""


class CannotResumeError(InputError):
    """What a sink had committed is gone, so its ledger is of no more use."""


def hidden_beside(output: Path, suffix: str) -> Path:
    digest = zlib.crc32(os.fsencode(output.name))
    return output.with_name(f".{output.name[:MAX_STEM]}.{digest:08x}{suffix}")


class Log:
    """Appends to the output itself, so that it can be followed. What was there is kept."""

    def __init__(self, output: Path) -> None:
        self.output = self.path = output.resolve()
        self._file: FileIO | None = None

    def open(self, mark: Mark | None, header: bytes) -> None:
        with writing(self.output):
            file = self._lock()
            # With no match the file has been rotated, and none of it is ours to take back.
            if mark is not None and _holds(file, mark):
                file.truncate(mark[0])
                if mark[0]:  # It may end inside the line of a scene that goes on.
                    return
            length = file.seek(0, os.SEEK_END)
            if length == 0:
                self.write(header)
            elif os.pread(file.fileno(), 1, length - 1) != b"\n":
                self.write(b"\n")

    def write(self, data: bytes) -> None:
        """Add all of `data`, or none of it."""
        file, rest = self._opened(), memoryview(data)
        with writing(self.output):
            length = file.seek(0, os.SEEK_END)
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError:
                file.truncate(length)
                raise

    def commit(self) -> Mark:
        file = self._opened()
        with writing(self.output):
            os.fsync(file.fileno())
            length = file.seek(0, os.SEEK_END)
            return [length, _checksum(file, length)]

    def finish(self, footer: bytes) -> None:
        self.write(footer)
        self.commit()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = None

    def discard(self) -> None:
        self.close()

    def _opened(self) -> FileIO:
        if self._file is None:
            raise ValueError(f"{self.output} is not open")
        return self._file

    def _lock(self) -> FileIO:
        self.close()
        file = FileIO(
            self.path, "a+", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW, 0o666)
        )
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise InputError(f"{self.output}: another run is writing it") from None
        self._file = file
        sync(self.path.parent)
        return file


class Spool(Log):
    """Grows beside the output under a hidden name, and takes its place when finished."""

    def __init__(self, output: Path) -> None:
        super().__init__(output)
        self.path = hidden_beside(self.output, ".part")

    def open(self, mark: Mark | None, header: bytes) -> None:
        with writing(self.output):
            file = self._lock()
            if mark is None:
                file.truncate(0)
                self.write(header)
            elif _holds(file, mark) or self._recover(file, mark):
                file.truncate(mark[0])
            else:
                if file.seek(0, os.SEEK_END) == 0:
                    self.discard()
                raise CannotResumeError(
                    f"{self.output}: cannot resume, because {self.path.name} was changed or removed"
                )

    def finish(self, footer: bytes) -> None:
        if self._file is None and not self.path.exists():
            return
        self.write(footer)
        with writing(self.output):
            publish(self.path, self.output)
        self.close()

    def discard(self) -> None:
        if self.path.exists():
            with suppress(InputError):  # The spool of another run is left alone.
                if self._file is None:
                    self._lock()
                self.path.unlink()
        self.close()

    def _recover(self, file: FileIO, mark: Mark) -> bool:
        """Refill the spool from the output, if the run crashed after publishing it."""
        if not self.output.is_file():
            return False
        with FileIO(self.output) as published:
            if not _holds(published, mark):
                return False
            file.truncate(0)
            while chunk := published.read(CHECKED_BYTES):
                self.write(chunk)
        return True


def _checksum(file: FileIO, length: int) -> int:
    count = min(length, CHECKED_BYTES)
    return zlib.crc32(os.pread(file.fileno(), count, length - count))


def _holds(file: FileIO, mark: Mark) -> bool:
    length, checksum = mark
    return os.fstat(file.fileno()).st_size >= length and _checksum(file, length) == checksum
