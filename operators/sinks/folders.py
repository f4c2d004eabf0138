"""Sinks that fill a folder with pictures."""

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, PngImagePlugin

from foveate.operators.atomic import sync, writing
from foveate.operators.frame import Result
from foveate.operators.sinks.spool import hidden_beside
from foveate.stream.protocols import State

MAX_NAME_BYTES = 80


class Folder(ABC):
    """A `Sink` that adds files to a folder as results come.

    Names start with the result's serial number, which goes on from the highest in the folder. So
    none collide, earlier runs' files stay, and a commit is that number alone.
    """

    suffix: str

    def __init__(self, folder: Path) -> None:
        self.fingerprint = str(folder.resolve())
        self._folder = folder
        self._draft = hidden_beside(folder / self.suffix, ".part")
        self._serial = 0
        self._unsynced: list[Path] = []

    @abstractmethod
    def _pictures(self, result: Result) -> Iterator[tuple[str, bytes]]:
        """Each file's content, after what sets its name apart from the others of this result."""

    def open(self, state: State) -> None:
        self._unsynced = []
        ours = re.compile(rf"(\d{{8,}})_.*_f\d+_.*{re.escape(self.suffix)}")
        with writing(self._folder):
            self._folder.mkdir(exist_ok=True)
            matches = (ours.fullmatch(path.name) for path in self._folder.iterdir())
            serials = {match[0]: int(match[1]) for match in matches if match}
            self._serial = max(serials.values(), default=-1) + 1 if state is None else state
            for name, serial in serials.items():
                if serial >= self._serial:
                    (self._folder / name).unlink()

    def write(self, result: Result) -> None:
        place = result.place
        stem = f"{self._serial:08d}_{_safe(Path(place.source).stem)}_f{place.frame}"
        with writing(self._folder):
            for name, content in self._pictures(result):
                self._draft.write_bytes(content)
                path = self._draft.replace(self._folder / f"{stem}_{name}{self.suffix}")
                self._unsynced.append(path)
        self._serial += 1

    def commit(self) -> State:
        with writing(self._folder):
            for path in (*self._unsynced, self._folder):
                if path.exists():  # People may sort the pictures away as they come.
                    sync(path)
        self._unsynced = []
        return self._serial

    def finish(self) -> None:
        self.close()

    def close(self) -> None:
        self._draft.unlink(missing_ok=True)

    def discard(self) -> None:
        self.close()


class Crops(Folder):
    """A JPEG of each object."""

    suffix = ".jpg"

    def _pictures(self, result: Result) -> Iterator[tuple[str, bytes]]:
        found = result.detections
        if found.crops is None:
            return
        objects = zip(found.labels, found.scores, found.crops, strict=True)
        for index, (label, score, crop) in enumerate(objects):
            yield f"{index}_{_safe(label)}_{score:.2f}", crop


class AttentionMaps(Folder):
    """A grey PNG of each scene's heat. Its `cell` text is the scene's pixels to one of its own."""

    suffix = ".png"

    def _pictures(self, result: Result) -> Iterator[tuple[str, bytes]]:
        if result.attention is None or result.attention.heat.size == 0:
            return
        notes, content = PngImagePlugin.PngInfo(), io.BytesIO()
        notes.add_text("cell", str(result.attention.cell))
        Image.fromarray(result.attention.heat).save(content, "PNG", pnginfo=notes)
        yield "attention", content.getvalue()


def _safe(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).encode()[:MAX_NAME_BYTES].decode(errors="ignore")
