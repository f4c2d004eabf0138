"""Private directories that do not outlive their users for long, even after `kill -9`.

Every user holds a shared lock on the directory. The kernel drops the locks of a dead process, so
a directory that can be locked exclusively belongs to nobody, and the next run removes it.
"""

import fcntl
import os
import secrets
import shutil
import weakref
from contextlib import suppress
from pathlib import Path

_PREFIX = "foveate-run-"
_NAME_BYTES = 6
_OPEN_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def new_name() -> str:
    return _PREFIX + secrets.token_hex(_NAME_BYTES)


class Claim:
    """Creates the directory if need be, and keeps it from being reclaimed until `release`."""

    def __init__(self, path: Path) -> None:
        while (descriptor := _lock(path)) is None:
            pass
        self.release = weakref.finalize(self, os.close, descriptor)


def _lock(path: Path) -> int | None:
    """None means that another run reclaimed the directory before we had locked it."""
    with suppress(FileExistsError):  # `exist_ok` looks twice, and it may be reclaimed in between.
        path.mkdir(mode=0o700)
    try:
        descriptor = os.open(path, _OPEN_DIRECTORY)
    except FileNotFoundError:
        return None
    status = os.fstat(descriptor)
    if status.st_uid != os.geteuid():
        os.close(descriptor)
        raise PermissionError(f"{path} belongs to another user")
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    with suppress(FileNotFoundError):
        if os.path.samestat(status, path.stat()):
            return descriptor
    os.close(descriptor)
    return None


def reclaim(root: Path) -> None:
    """Remove the directories that this user's dead runs left in `root`."""
    for path in root.glob(_PREFIX + "[0-9a-f]" * 2 * _NAME_BYTES):
        with suppress(OSError):
            descriptor = os.open(path, _OPEN_DIRECTORY)
            try:
                if os.fstat(descriptor).st_uid == os.geteuid():
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(path)
            finally:
                os.close(descriptor)
