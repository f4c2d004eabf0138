"""From what the user named to the files that are meant, without opening a picture."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from foveate.operators.imagery import AS_STORED, Viewing
from foveate.operators.sources.formats import COCO_SUFFIX, FOLDER_SUFFIXES, MEDIA_SUFFIXES
from foveate.operators.sources.pictures import open_scene
from foveate.operators.sources.remote import TIMEOUT, Link, Remote
from foveate.operators.sources.scene import Scene
from foveate.stream.protocols import InputError

if TYPE_CHECKING:
    from foveate.operators.sources.decoding import Video


class File(NamedTuple):
    path: Path
    stamp: tuple[int, int]
    """Size and time of last change."""
    named: bool = False
    """Whether the user gave this very file. If so, failing to read it ends the run."""
    image_id: int | str | None = None
    remote: Remote | None = None
    """The way to it, if `path` is only a name."""
    acquired: str | None = None
    """When it was taken, if a catalogue says so."""
    issue: int = 0

    @property
    def name(self) -> str:
        return self.remote.name if self.remote else str(self.path)

    def open_scene(self, viewing: Viewing = AS_STORED) -> Scene:
        return self.remote.open(viewing) if self.remote else open_scene(self.path, viewing)

    def open_video(self) -> "Video":
        from foveate.operators.sources.decoding import DOWNLOAD_OPTIONS, Video

        if isinstance(self.remote, Link):
            return Video.open(self.remote.url, self.name, DOWNLOAD_OPTIONS, TIMEOUT)
        return Video.open_file(self.path)


def list_files(path: Path) -> list[File]:
    """The files that one input stands for. There is at least one."""
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            files = files_in(path)
        elif path.suffix.lower() == COCO_SUFFIX:
            from foveate.operators.labels.coco import coco_images

            files = [File(image, _stamp(image), image_id=key) for image, key in coco_images(path)]
        elif path.is_file() and path.suffix.lower() in MEDIA_SUFFIXES:
            files = [File(path, _stamp(path), named=True)]
        else:
            raise InputError(f"{path}: not a known kind of image, video, raster or COCO file")
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from error
    if not files:
        raise InputError(f"{path}: holds no images, videos or rasters")
    return files


def files_in(folder: Path, changing: bool = False) -> list[File]:
    """In a folder that is `changing`, what has gone or cannot be reached is passed over."""
    return _without_masks(list(_walk(folder, (), (OSError,) if changing else ())))


def _walk(
    folder: Path, ancestors: tuple[Path, ...], excused: tuple[type[Exception], ...]
) -> Iterator[File]:
    real = folder.resolve()
    if real in ancestors:  # A link back up would never end.
        return
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    for entry in sorted(visible, key=lambda entry: _natural_order(entry.name)):
        path = folder / entry.name
        with suppress(*excused):
            if entry.is_dir():
                yield from _walk(path, (*ancestors, real), excused)
            elif path.suffix.lower() in FOLDER_SUFFIXES and (entry.is_file() or entry.is_symlink()):
                yield File(path, _stamp(path))


def _without_masks(files: list[File]) -> list[File]:
    """A painted mask is a label file. It is known by being named after one of the pictures."""
    suspects = {file.path for file in files if "mask" in "/".join(file.path.parts[-2:]).lower()}
    if not suspects:
        return files
    from foveate.operators.labels.masks import NAME_ENDING

    masks = {
        path for path in suspects if NAME_ENDING.search(path.stem) or path.parent.name == "masks"
    }
    pictures = {file.path.stem for file in files if file.path not in masks}
    labels = {path for path in masks if NAME_ENDING.sub("", path.stem) in pictures}
    return [file for file in files if file.path not in labels]


def _natural_order(name: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def is_unchanged(file: File) -> bool:
    try:
        return _stamp(file.path) == file.stamp
    except OSError:
        return False


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
