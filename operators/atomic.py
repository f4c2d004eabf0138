"""Writing files so that a crash or a full disk leaves what was there before."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from foveate.stream.protocols import InputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a full disk, and the like, in one line."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error


def sync(path: Path) -> None:
    """Make a file, or a folder's list of names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(finished: Path, output: Path) -> None:
    sync(finished)
    if output.exists():
        shutil.copymode(output, finished)
    finished.replace(output)
    sync(output.parent)


def write_whole(path: Path, content: bytes) -> None:
    output = path.resolve()
    with writing(path), TemporaryDirectory(prefix=".foveate-", dir=output.parent) as folder:
        draft = Path(folder, output.name)
        draft.write_bytes(content)
        publish(draft, output)


def require_writable(output: Path, folder: Path | None = None) -> None:
    """Refuse, before any work, a file that could not be put in its place, or in `folder`."""
    with writing(output):
        if folder is None and output.exists():
            if not output.is_file():
                raise InputError(f"{output}: exists, and is not a file")
            if not os.access(output, os.W_OK):
                raise InputError(f"{output}: is read-only")
        folder = folder or output.resolve().parent
        if not folder.is_dir():
            raise InputError(f"{output}: there is no folder {folder}")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{output}: no permission to write in {folder}")
