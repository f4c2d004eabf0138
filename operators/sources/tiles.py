"""Still scenes, cut into tiles."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from threading import Lock
from typing import NamedTuple

import numpy as np

from foveate.operators.frame import Frame, Place, Tiling
from foveate.operators.imagery import Viewing
from foveate.operators.picture import Picture, Window
from foveate.operators.sources.listing import File, is_unchanged
from foveate.operators.sources.view import View
from foveate.stream.protocols import InputError, Unreadable

OPEN_SCENES = 2
PAUSES = (0.2, 1.0, 3.0)
"""Seconds before each further try at a tile that comes over the network."""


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


class OpenScene:
    """A file as a model sees it. One thread at a time may use it."""

    def __init__(self, file: File, viewing: Viewing) -> None:
        self.view = View(file.open_scene(viewing), viewing, file.name)
        self.interest = None
        if viewing.aoi is not None or viewing.mask is not None:
            from foveate.operators.sources.interest import Interest

            self.interest = Interest(self.view, viewing, file.name)

    def frame(self, window: Window, place: Place) -> Frame:
        wanted = self.interest.wanted(window) if self.interest else None
        if (wanted is not None and not wanted.any()) or self.view.is_empty(window):
            return blank(place)
        picture = self.view.read(window)
        if picture.valid is not None and not picture.valid.any():
            return blank(place)
        return Frame(picture, place, None if wanted is None or wanted.all() else wanted)


def blank(place: Place, failure: str | None = None) -> Frame:
    nothing = Picture.from_array(np.zeros((1, 1), np.uint8), np.zeros((1, 1), bool))
    return Frame(nothing, place, blank=True, failure=failure)


@dataclass(frozen=True)
class Tile:
    """A `Part` of one frame: a window of an image or raster, or all of it."""

    file: File
    viewing: Viewing
    scene_size: tuple[int, int]
    window: Window
    core: Window
    essential: bool
    """Whether failing to read it ends the run, rather than being counted."""
    job: str = ""
    """Tiles share an open scene only within a job, since its area or mask may be edited."""

    def read(self, start: int) -> Iterator[Frame | Unreadable]:
        if start > 0:
            return
        try:
            frame = self.frame()
        except InputError as error:
            if self.essential:
                raise
            yield Unreadable(str(error))
        else:
            yield frame

    @property
    def place(self) -> Place:
        """As much of it as is known without opening the file."""
        file, origin = self.file, self.window[:2]
        place = Place(file.name, self.scene_size, self.core, origin, image_id=file.image_id)
        return replace(place, acquired=file.acquired, issue=file.issue)

    def frame(self) -> Frame:
        whole = self.core == (0, 0, *self.scene_size)
        handle = (
            _Handle(self.file, self.viewing)
            if whole
            else _shared(self.file, self.viewing, self.job)
        )
        with handle.turn:
            for pause in PAUSES if self.file.remote else ():
                try:
                    return self._frame(handle.scene())
                except InputError:
                    handle.close()
                    time.sleep(pause)
            return self._frame(handle.scene())

    def _frame(self, opened: OpenScene) -> Frame:
        view, file = opened.view, self.file
        if view.size != self.scene_size or not (file.remote or is_unchanged(file)):
            raise InputError(f"{file.name}: changed while it was being read")
        place = replace(
            self.place,
            georeference=view.scene.georeference,
            scale=view.scale,
            acquired=file.acquired or view.scene.acquired,
        )
        return opened.frame(self.window, place)


class _Handle:
    """Keeps a scene open from tile to tile, and with it the blocks that were decoded."""

    def __init__(self, file: File, viewing: Viewing) -> None:
        self.turn = Lock()
        self._file, self._viewing = file, viewing
        self._scene: OpenScene | None = None
        self._failed = False

    def scene(self) -> OpenScene:
        if self._scene is None:
            file = self._file
            if self._failed and file.remote:
                file = file._replace(remote=file.remote.renewed())
            self._scene = OpenScene(file, self._viewing)
        return self._scene

    def close(self) -> None:
        self._scene, self._failed = None, True


@lru_cache(maxsize=OPEN_SCENES)
def _shared(file: File, viewing: Viewing, _job: str) -> _Handle:
    return _Handle(file, viewing)
