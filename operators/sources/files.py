"""A finite source: images, rasters and videos, one after another."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from foveate.operators.frame import Frame, Place, Tiling
from foveate.operators.imagery import AS_STORED, Viewing, mask_of
from foveate.operators.picture import Picture
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.listing import File
from foveate.operators.sources.photo import Photo
from foveate.operators.sources.tiles import OpenScene, Tile, count_tiles, cut
from foveate.stream.protocols import InputError, Part, Unreadable

MEASURED_FILES = 32
"""Of each suffix, for an estimate of the whole."""


class Workload(NamedTuple):
    frames: int
    """Video frames, images and tiles."""
    pixels: int


@dataclass(frozen=True)
class Files:
    """A `Source`. Headers are read as the parts are asked for."""

    given: tuple[Path, ...]
    """The files and folders as the user named them."""
    files: tuple[File, ...]
    tiling: Tiling
    viewing: Viewing = AS_STORED

    @property
    def live(self) -> bool:
        return False

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.tiling, self.viewing)).encode())
        for layer in filter(None, (self.viewing.aoi, self.viewing.mask)):
            for file in self.files if "{stem}" in str(layer) else self.files[:1]:
                digest.update(repr(_changed(mask_of(str(layer), file.name))).encode())
        for file in self.files:
            digest.update(repr((file.name, file.stamp, file.image_id)).encode())
        return digest.hexdigest()

    @cached_property
    def workload(self) -> Workload | None:
        """An estimate from some of the headers, or None if a video does not say its length."""
        kinds: dict[str, list[File]] = {}
        for file in self.files:
            kinds.setdefault(file.path.suffix.lower(), []).append(file)
        estimates = [self._estimate(files) for files in kinds.values()]
        return _total(estimates, scale=1)

    def parts(self, start: int) -> Iterator[Part]:
        return islice(chain.from_iterable(map(self._parts_of, self.files)), start, None)

    def _parts_of(self, file: File) -> Iterator[Part]:
        if is_video(file.path):
            yield Clip(file)
            return
        try:
            view = OpenScene(file, self.viewing).view
        except InputError as error:
            if file.named:
                raise
            yield Unusable(str(error))
            return
        # A photo fails as a whole, but a raster could lose some tiles and pass for complete.
        divisible = not isinstance(view.scene, Photo) and count_tiles(view.size, self.tiling) > 1
        for window, core in cut(view.size, self.tiling):
            yield Tile(
                file,
                self.viewing,
                view.size,
                window,
                core,
                file.named or divisible,
                self.fingerprint,
            )

    def _estimate(self, files: Sequence[File]) -> Workload | None:
        sample = files[:: -(-len(files) // MEASURED_FILES)]
        return _total([self._measure(file) for file in sample], len(files) / len(sample))

    def _measure(self, file: File) -> Workload | None:
        try:
            if not is_video(file.path):
                width, height = size = OpenScene(file, self.viewing).view.size
                return Workload(count_tiles(size, self.tiling), width * height)
            with file.open_video() as video:
                codec = video.stream.codec_context
                frames, area = video.length, codec.width * codec.height
            return Workload(frames, frames * area) if frames else None
        except InputError:
            return Workload(frames=1, pixels=0)


def _changed(layer: str) -> int | None:
    path = Path(re.sub(r"(?<=\.gpkg):.*", "", layer))
    return path.stat().st_mtime_ns if path.is_file() else None


def _total(workloads: Sequence[Workload | None], scale: float) -> Workload | None:
    known = [workload for workload in workloads if workload is not None]
    if len(known) < len(workloads):
        return None
    return Workload(*(round(scale * sum(column)) for column in zip(*known, strict=True)))


@dataclass(frozen=True)
class Clip:
    """A `Part`: one video file."""

    file: File

    def read(self, start: int) -> Iterator[Frame | Unreadable]:
        try:
            video = self.file.open_video()
        except InputError as error:
            if self.file.named:
                raise
            yield from Unusable(str(error)).read(start)
            return
        with video:
            # Seeking is inexact in raw streams, open groups and damaged files. Decoding never is.
            for number, item in islice(enumerate(video.frames()), start, None):
                if isinstance(item, Unreadable):
                    yield item
                else:
                    yield video_frame(item.picture(), video.name, number, item.time)


def video_frame(picture: Picture, source: str, number: int, time: float) -> Frame:
    return Frame(picture, replace(Place.whole(source, picture.size), frame=number, time=time))


@dataclass(frozen=True)
class Unusable:
    """A `Part` in the place of a file that does not open."""

    reason: str

    def read(self, start: int) -> Iterator[Unreadable]:
        if start == 0:
            yield Unreadable(self.reason)
