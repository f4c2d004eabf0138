"""Pixels by path, exactly as detection sees them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from foveate.operators.imagery import AS_STORED, Viewing
from foveate.operators.picture import Picture
from foveate.operators.sources.formats import RASTER_DRIVERS, is_video
from foveate.operators.sources.photo import Photo
from foveate.operators.sources.scene import Scene
from foveate.stream.protocols import InputError, Unreadable


def open_scene(path: Path, viewing: Viewing = AS_STORED) -> Scene:
    """Read the header of an image or raster."""
    driver = RASTER_DRIVERS.get(path.suffix.lower())
    if driver is None:
        photo = Photo(path)
        if not (photo.deep or viewing.bands):
            return photo
        driver = photo.driver
    from foveate.operators.sources.raster import Raster

    return Raster(path, driver, viewing)


def read_picture(path: str | Path) -> Picture:
    """All of an image or raster, upright."""
    scene = open_scene(Path(path))
    return scene.read((0, 0, *scene.size))


def picture_size(path: str | Path) -> tuple[int, int]:
    """(width, height), upright: from a still's header, or from a video's first frame."""
    if not is_video(Path(path)):
        return open_scene(Path(path)).size
    from foveate.operators.sources.decoding import Video

    with Video.open_file(Path(path)) as video:
        return video.first().picture().size


def read_frames(path: str | Path, numbers: Iterable[int]) -> Iterator[Picture]:
    """One picture for each frame number, in one pass. Numbers count from 0 and must not fall."""
    from foveate.operators.sources.decoding import Video

    with Video.open_file(Path(path)) as video:
        frames = video.frames()
        reached, item = -1, None
        for number in numbers:
            if number < max(reached, 0):
                raise ValueError(f"frame numbers must rise from 0, but {number} came too late")
            while reached < number:
                reached, item = reached + 1, next(frames, None)
                if item is None:
                    break
            if item is None:
                raise InputError(f"{path}: has {reached} frames, so there is no frame {number}")
            if isinstance(item, Unreadable):
                raise InputError(item.reason)
            yield item.picture()
