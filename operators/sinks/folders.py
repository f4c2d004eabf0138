"""Sinks that fill a folder with pictures."""

import re
from abc import ABC, abstractmethod
from pathlib import Path

from foveate.operators.atomic import sync, writing
from foveate.operators.frame import Result
from foveate.operators.sinks.retention import UNLIMITED, Limits, Retention
from foveate.operators.sinks.spool import hidden_beside
from foveate.stream.protocols import State

MAX_NAME_BYTES = 80


class Folder(ABC):
    """A `Sink` that adds files to a folder as results come.

    Names start with the result's serial number, which goes on from the highest in the folder. So
    none collide, earlier runs' files stay, and a commit is that number and a count of objects.
    """

    suffix: str
    pattern: str
    """Matches the end of its files' names."""

    def __init__(self, folder: Path, limits: Limits = UNLIMITED) -> None:
        self.fingerprint = str(folder.resolve())
        self._folder, self._limits = folder, limits
        self._draft = hidden_beside(folder / self.suffix, ".part")
        self._serial = self._objects = 0
        self._unsynced: list[Path] = []

    @abstractmethod
    def _save(self, result: Result) -> None:
        """Call `_put` or `_place` for each of its files."""

    def open(self, state: State) -> None:
        self._unsynced = []
        ours = re.compile(rf"(\d{{8,}})_.*_f\d+_(\d*).*{self.pattern}")
        with writing(self._folder):
            self._folder.mkdir(exist_ok=True)
            matches = (ours.fullmatch(path.name) for path in self._folder.iterdir())
            # A file of no one object is made last in its scene.
            turns = {each[0]: (int(each[1]), float(each[2] or "inf")) for each in matches if each}
            latest = max((serial for serial, _ in turns.values()), default=-1)
            self._serial, self._objects = state or (latest + 1, 0)
            for name, turn in turns.items():
                if turn >= (self._serial, self._objects):
                    (self._folder / name).unlink()
            self._retention = Retention(self._folder, ours, self._limits)

    def write(self, result: Result) -> None:
        with writing(self._folder):
            self._save(result)
        self._serial += result.closes
        self._objects = 0 if result.closes else result.earlier + len(result.detections)

    def _put(self, result: Result, name: str, content: bytes) -> None:
        self._draft.write_bytes(content)
        self._place(result, name)

    def _place(self, result: Result, name: str) -> None:
        """Publish the draft. `name` sets it apart from the other files of this frame."""
        place = result.place
        stem = f"{self._serial:08d}_{_safe(Path(place.source).stem)}_f{place.frame}"
        self._unsynced.append(self._draft.replace(self._folder / f"{stem}_{name}"))
        self._retention.add(self._unsynced[-1])

    def commit(self) -> State:
        with writing(self._folder):
            for path in (*self._unsynced, self._folder):
                if path.exists():  # People may sort the pictures away as they come.
                    sync(path)
            self._retention.enforce()
        self._unsynced = []
        return [self._serial, self._objects]

    def finish(self) -> None:
        self.close()

    def close(self) -> None:
        self._draft.unlink(missing_ok=True)

    def discard(self) -> None:
        self.close()


class Crops(Folder):
    """A JPEG of each object."""

    suffix = ".jpg"
    pattern = r"\.jpg"

    def _save(self, result: Result) -> None:
        found = result.detections
        if found.crops is None:
            return
        objects = zip(found.labels, found.scores, found.crops, strict=True)
        for index, (label, score, crop) in enumerate(objects, result.earlier):
            self._put(result, f"{index}_{_safe(label)}_{score:.2f}.jpg", crop)


def _safe(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).encode()[:MAX_NAME_BYTES].decode(errors="ignore")
