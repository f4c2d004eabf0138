"""Still scenes, cut into tiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from threading import Lock
from typing import NamedTuple

from foveate.operators.frame import Frame, Place, Tiling
from foveate.operators.sources.listing import File
from foveate.operators.sources.pictures import open_scene
from foveate.operators.sources.scene import Scene, Window
from foveate.stream.protocols import InputError, Unreadable

OPEN_SCENES = 2


class _Span(NamedTuple):
    """A tile along one axis."""

    start: int
    core_start: int
    core_stop: int
    stop: int


def cut(size: tuple[int, int], tiling: Tiling) -> Iterator[tuple[Window, Window]]:
    """Each tile's window and core, in reading order."""
    for y, x in product(_spans(size[1], tiling), _spans(size[0], tiling)):
        window = (x.start, y.start, x.stop, y.stop)
        yield window, (x.core_start, y.core_start, x.core_stop, y.core_stop)


def count_tiles(size: tuple[int, int], tiling: Tiling) -> int:
    return len(_spans(size[0], tiling)) * len(_spans(size[1], tiling))


def _spans(length: int, tiling: Tiling) -> list[_Span]:
    core, halo = (side + -side % tiling.grid for side in (tiling.core, tiling.halo))
    if length <= core + 2 * halo:
        return [_Span(0, 0, length, length)]
    return [
        _Span(max(at - halo, 0), at, min(at + core, length), min(at + core + halo, length))
        for at in range(0, length, core)
    ]


@dataclass(frozen=True)
class Tile:
    """A `Part` of one frame: a window of an image or raster, or all of it."""

    file: File
    scene_size: tuple[int, int]
    window: Window
    core: Window
    essential: bool
    """Whether failing to read it ends the run, rather than being counted."""

    def read(self, start: int) -> Iterator[Frame | Unreadable]:
        if start > 0:
            return
        try:
            frame = self._frame()
        except InputError as error:
            if self.essential:
                raise
            yield Unreadable(str(error))
            return
        valid = frame.picture.valid
        if valid is None or valid.any() or frame.place.ends_scene:
            yield frame

    def _frame(self) -> Frame:
        whole = self.core == (0, 0, *self.scene_size)
        scene, lock = _open(self.file) if whole else _open_once(self.file)
        with lock:
            if scene.size != self.scene_size:
                raise InputError(f"{self.file.path}: changed while it was being read")
            place = Place(
                str(self.file.path),
                self.scene_size,
                self.core,
                origin=self.window[:2],
                image_id=self.file.image_id,
                georeference=scene.georeference,
            )
            return Frame(scene.read(self.window), place)


def _open(file: File) -> tuple[Scene, Lock]:
    """A scene may be read by one thread at a time."""
    return open_scene(file.path), Lock()


_open_once = lru_cache(maxsize=OPEN_SCENES)(_open)
