"""From the name that a label file gives a picture to the picture itself."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from foveate.stream.protocols import InputError

STILLS = frozenset(
    {".bmp", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
VIDEOS = frozenset({".avi", ".h264", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"})
LABEL_FOLDERS = frozenset({"annotations", "labels", "labeltxt", "masks"})
PICTURE_FOLDERS = ("images", "Images", "JPEGImages")
MAX_FILES = 1_000_000


class Finder:
    """Looks in `images`, or else in the usual places, and never chooses between two candidates."""

    def __init__(self, images: Path | None = None) -> None:
        if images is not None and not images.exists():
            raise InputError(f"{images}: no such file or folder")
        self.images = images
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def named(self, source: Path, name: str) -> Path:
        """The picture that `source` calls `name`: a path, perhaps from another machine."""
        written = PureWindowsPath(name)
        beside = source.parent / written.as_posix()
        if self.images is None and beside.is_file():
            return beside
        places = self._places(source)
        for start in range(len(written.parts)):
            *folders, file = written.parts[start:]
            found = [
                path
                for place in places
                for path in self._called(place.joinpath(*folders), file.strip())
            ]
            if found:
                return only(source, found)
        raise InputError(f"{source}: cannot find the picture {name!r}; {self._advice()}")

    def namesake(self, source: Path, stem: str | None = None) -> Path:
        """The picture with the same name as `source` but for its extension."""
        stem = stem or source.stem
        if found := self.namesakes(source, stem):
            return only(source, found)
        raise InputError(f"{source}: cannot find a picture named {stem!r}; {self._advice()}")

    def namesakes(self, source: Path, stem: str) -> list[Path]:
        for places in (self._places(source)[:1], self._places(source)):
            found = [path for place in places for path in self._called(place, stem)]
            if others := [path for path in found if not path.samefile(source)]:
                return others
        return []

    def _advice(self) -> str:
        return f"it is not in {self.images}" if self.images else "say where it is with --images"

    def _places(self, source: Path) -> list[Path]:
        home = source.parent.resolve()
        if self.images is not None and self.images.is_file():
            return [self.images.parent]
        if self.images is not None:
            return [self.images, self.images / home.name]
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
            for path in stills_in(folder):
                listing[path.name.casefold()].append(path)
                listing[path.stem.casefold()].append(path)
        found = self._listings[folder].get(name.casefold(), [])
        return [path for path in found if name in (path.name, path.stem)] or found


def only(source: Path, candidates: list[Path]) -> Path:
    first, *others = {path.resolve(): path for path in reversed(candidates)}.values()
    if others:
        raise InputError(f"{source}: could mean {first} or {others[0]}; choose with --images")
    return first


def stills_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in STILLS)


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
