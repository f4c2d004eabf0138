"""From the name that a label file gives a picture to the picture itself."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Literal, TypeAlias

from foveate.operators.sources.formats import (
    PHOTO_SUFFIXES,
    RASTER_DRIVERS,
    VIDEO_SUFFIXES,
    is_video,
)
from foveate.stream.protocols import InputError

STILLS = PHOTO_SUFFIXES.union(RASTER_DRIVERS)
LABEL_FOLDERS = frozenset({"annotations", "labels", "labeltxt", "masks"})
PICTURE_FOLDERS = ("images", "Images", "JPEGImages")
MAX_FILES = 1_000_000


Split: TypeAlias = Literal["train", "test"]


class Finder:
    """Looks in `images`, or else in the usual places, and never chooses between two candidates."""

    def __init__(
        self,
        images: Path | None = None,
        split: Split = "train",
        label_field: str | None = None,
        layer: str | None = None,
        aoi: Path | None = None,
    ) -> None:
        """The last three are for map layers."""
        self.label_field, self.layer, self.aoi = label_field, layer, aoi
        if images is not None and not images.exists():
            raise InputError(f"{images}: no such file or folder")
        self.images = images
        self.split = split
        self.video = images if images and is_video(images) else None
        self.still = images if images and images.is_file() and not self.video else None
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._places = cache(self._list_places)

    def named(self, source: Path, name: str) -> Path:
        """The picture that `source` calls `name`: a path, perhaps from another machine."""
        return self._chosen(source, name, self._matches(source, name))

    def namesake(self, source: Path, stem: str | None = None) -> Path:
        """The picture with the same name as `source` but for its extension."""
        stem = stem or source.stem
        return self._chosen(
            source, stem, [self.still] if self.still else self.namesakes(source, stem)
        )

    def described(self, source: Path, name: str) -> Path:
        """The one picture of `source`. The `name` in it goes stale when files are renamed."""
        named = self._matches(source, name)
        if named and PureWindowsPath(name).stem == source.stem:
            return only(source, named)
        if not named and (self.still or not name):
            return self.namesake(source)
        return self._chosen(source, name, named + self.namesakes(source, source.stem))

    def namesakes(self, source: Path, stem: str) -> list[Path]:
        for places in (self._places(source)[:1], self._places(source)):
            found = [path for place in places for path in self._called(place, stem)]
            if others := [path for path in found if not path.samefile(source)]:
                return others
        return []

    def footage(
        self, source: Path, name: str, counts_from: int
    ) -> Callable[[int], tuple[Path, int | None]]:
        """From a frame's index to a video and that index, or to one still of a sequence.

        The stills' numbers start at 0 or 1. If both are absent, they start at `counts_from`.
        """
        place = self.video or self._find_footage(source, PureWindowsPath(name).stem)
        if place.is_file():
            return lambda index: (place, index)
        numbered = defaultdict(list)
        for path in _files_in(place, STILLS):
            if digits := re.findall(r"\d+", path.stem):
                numbered[int(digits[-1])].append(path)
        first = next((number for number in (0, 1) if number in numbered), counts_from)

        def still(index: int) -> tuple[Path, None]:
            if index + first not in numbered:
                raise InputError(f"{source}: {place} has no picture numbered {index + first}")
            return only(source, numbered[index + first]), None

        return still

    def _find_footage(self, source: Path, stem: str) -> Path:
        home = source.parent.resolve()
        home = self.images or (home.parent if home.name == "gt" else home)
        videos = _files_in(home, VIDEO_SUFFIXES)
        stems = {stem, re.sub(r"^gt[._-]|[._-]gt$", "", source.stem)}
        sequences = [home / name for name in ("img1", *PICTURE_FOLDERS)]
        found = (
            [video for video in videos if video.stem in stems]
            or videos + [folder for folder in sequences if _files_in(folder, STILLS)]
            or ([home] if _files_in(home, STILLS) else [])
        )
        if not found:
            raise InputError(f"{source}: cannot find its video or frames; {self._advice()}")
        return only(source, found)

    def _chosen(self, source: Path, name: str, found: list[Path]) -> Path:
        if not found:
            raise InputError(f"{source}: cannot find the picture {name!r}; {self._advice()}")
        return only(source, found)

    def _matches(self, source: Path, name: str) -> list[Path]:
        """The pictures that share the most of the end of the path `name`."""
        written = PureWindowsPath(name.strip())
        beside = source.parent / written.as_posix()
        if self.images is None and beside.is_file():
            return [beside]
        for start in range(len(written.parts)):
            *folders, file = written.parts[start:]
            places = (place.joinpath(*folders) for place in self._places(source))
            if found := [path for place in places for path in self._called(place, file)]:
                return found
        return []

    def _advice(self) -> str:
        return f"it is not in {self.images}" if self.images else "say where it is with --images"

    def _list_places(self, source: Path) -> list[Path]:
        home = source.parent.resolve()
        if self.images is not None and self.images.is_file():
            return [self.images.parent]
        if self.images is not None:
            return [self.images, self.images / home.name, self.images / source.stem]
        # COCO keeps the pictures of annotations/instances_val2017.json in val2017.
        splits = ("", source.stem.rpartition("_")[2])
        roots = (home, home.parent)
        folders = [root / name for root in roots for name in ("", *PICTURE_FOLDERS)]
        places = [source.parent, *_mirrors(home), *(a / b for a in folders for b in splits)]
        places += [home.parent.parent / name for name in PICTURE_FOLDERS]
        return list(dict.fromkeys(places))

    def _called(self, folder: Path, name: str) -> list[Path]:
        """The pictures in `folder` with this name, extension or not. Windows ignores case."""
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            for path in _files_in(folder, STILLS):
                listing[path.name.casefold()].append(path)
                listing[path.stem.casefold()].append(path)
        found = self._listings[folder].get(name.casefold(), [])
        return [path for path in found if name in (path.name, path.stem)] or found


def only(source: Path, candidates: list[Path]) -> Path:
    first, *others = {path.resolve(): path for path in reversed(candidates)}.values()
    if others:
        raise InputError(
            f"{source}: could mean {first} or {others[0]}; rename one, or use --images"
        )
    return first


def _files_in(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)


def files_under(folder: Path) -> list[Path]:
    """Every file at any depth, in order, without the hidden ones that systems leave behind."""
    files = []
    for count, path in enumerate(folder.rglob("*")):
        if count == MAX_FILES:
            raise InputError(f"{folder}: holds more than {MAX_FILES:,} files")
        if not any(part[0] == "." for part in path.relative_to(folder).parts) and path.is_file():
            files.append(path)
    return sorted(files)


def _mirrors(home: Path) -> Iterator[Path]:
    """For labels/train: images/train, and the like."""
    for folder in (home, *home.parents):
        if folder.name.lower() in LABEL_FOLDERS:
            yield from (
                folder.with_name(name) / home.relative_to(folder) for name in PICTURE_FOLDERS
            )
            return
