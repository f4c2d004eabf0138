"""A folder into which scenes are copied."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic, sleep

from foveate.operators.imagery import mask_of
from foveate.operators.sources.feed import Offer
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.listing import File, files_in
from foveate.stream.protocols import InputError

_SIDECARS = (".prj", ".wld", ".tfw", ".jgw", ".pgw", ".j2w")


@dataclass(frozen=True)
class WatchedFolder:
    """A `Supplier`. A file is whole once it has kept still, and no program here is writing it.

    Its own time of change cannot say so, since copies keep that of the original.
    """

    folder: Path
    settle: float
    """Seconds for which it must be seen not to change."""
    mask: str | None = None
    """Each scene's mask, which it waits for and which is not a scene itself."""
    _seen: dict[Path, tuple[str, float]] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if not self.folder.is_dir():
            raise InputError(f"{self.folder}: no such folder")

    @property
    def name(self) -> str:
        return str(self.folder)

    def offers(self) -> list[Offer]:
        first, offers = not self._seen, self._look()
        if first and len(offers) < len(self._seen):  # A feed that resumes needs its scene at once.
            sleep(self.settle)
            return self._look()
        return offers

    def _look(self) -> list[Offer]:
        try:
            files = [
                file for file in files_in(self.folder, changing=True) if not is_video(file.path)
            ]
        except OSError as error:
            raise InputError(f"{error.filename or self.folder}: {error.strerror}") from error
        masks = {mask for file in files for mask in self._masks(file)}
        now, open_for_writing = monotonic(), _files_being_written(self.folder)
        before, offers = dict(self._seen), []
        self._seen.clear()
        for file in files:
            needed = [file.path, *self._masks(file)]
            if file.path in masks or not all(path.exists() for path in needed):
                continue
            revision = _revision([*needed, *map(file.path.with_suffix, _SIDECARS)])
            earlier, since = before.get(file.path, (revision, now))
            busy = earlier != revision or any(path.resolve() in open_for_writing for path in needed)
            self._seen[file.path] = revision, (since := now if busy else since)
            if not busy and now - since >= self.settle:
                offers.append(Offer(file, revision))
        return offers

    def _masks(self, file: File) -> list[Path]:
        own = self.mask is not None and "{stem}" in self.mask and "://" not in self.mask
        return [Path(mask_of(self.mask or "", file.name))] if own else []


def _revision(paths: list[Path]) -> str:
    stamps = []
    for path in paths:
        with suppress(FileNotFoundError):
            status = path.stat()
            stamps.append(f"{status.st_size}-{status.st_mtime_ns}")
    return " ".join(stamps)


def _files_being_written(folder: Path) -> set[Path]:
    """As far as /proc shows. A file made at full size reads as zeros until it is filled."""
    found, home = set(), folder.resolve()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                with suppress(OSError):
                    # A descriptor's link has the permissions with which it was opened.
                    if (path := link.readlink()).is_relative_to(
                        home
                    ) and link.lstat().st_mode & 0o200:
                        found.add(path)
    return found
