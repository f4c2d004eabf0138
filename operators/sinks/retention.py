"""Keeping a folder's files within a limit of room and of age."""

import re
import time
from collections import OrderedDict
from dataclasses import dataclass
from math import inf
from pathlib import Path

BLOCK = 4096
"""A file takes whole blocks, which is much of the room that a small crop takes."""


@dataclass(frozen=True)
class Limits:
    size: float = inf
    """Bytes."""
    age: float = inf
    """Seconds."""


UNLIMITED = Limits()


class Retention:
    """Removes the oldest of the files whose names match `ours`, and no others."""

    def __init__(self, folder: Path, ours: re.Pattern[str], limits: Limits) -> None:
        self._folder, self._limits = folder, limits
        self._files: OrderedDict[str, tuple[float, int]] = OrderedDict()
        self._size = 0
        found = (path for path in folder.iterdir() if ours.fullmatch(path.name))
        if limits != UNLIMITED:
            for path in sorted(found, key=lambda path: (path.lstat().st_mtime, path.name)):
                self.add(path)

    def add(self, path: Path) -> None:
        if self._limits == UNLIMITED:
            return
        status = path.lstat()
        size = -(-status.st_size // BLOCK) * BLOCK
        self._size += size - self._files.pop(path.name, (0, 0))[1]
        self._files[path.name] = status.st_mtime, size

    def enforce(self) -> None:
        while self._files:
            name, (written, size) = next(iter(self._files.items()))
            if self._size <= self._limits.size and time.time() - written <= self._limits.age:
                return
            (self._folder / name).unlink(missing_ok=True)
            del self._files[name]
            self._size -= size
