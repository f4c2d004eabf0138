"""From the inputs that a user names to a source."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from foveate.operators.frame import Tiling
from foveate.operators.sources.files import Files
from foveate.operators.sources.formats import RASTER_DRIVERS, is_video
from foveate.operators.sources.listing import list_files
from foveate.operators.sources.live import Camera, Live, is_url
from foveate.operators.sources.pictures import open_scene, picture_size
from foveate.operators.sources.scene import Facts
from foveate.stream.protocols import InputError

Inputs: TypeAlias = Files | Live


def open_inputs(inputs: Sequence[str | Path], tiling: Tiling) -> Inputs:
    """Images, rasters, videos, folders and COCO files in the order given, or one stream's URL."""
    if not inputs:
        raise InputError("no input was given")
    if tiling.core < 1 or tiling.grid < 1 or tiling.halo < 0:
        raise InputError(f"a tile must be at least one pixel wide, unlike {tiling}")
    for text in filter(is_url, map(str, inputs)):
        camera = _camera(text)
        if len(inputs) > 1:
            raise InputError(f"{camera.name}: a stream never ends, so it must be the only input")
        return camera
    given = tuple(map(Path, inputs))
    files = tuple(file for path in given for file in list_files(path))
    for file in files:
        if file.named:
            picture_size(file.path)  # Refuses a file that does not open, before any work.
    return Files(given, files, tiling)


def describe(location: str | Path) -> Facts:
    """What one input is: its size, bands, type, codec, rate, coordinate system and so on."""
    if is_url(str(location)):
        return _camera(str(location)).describe()
    path = Path(location)
    files = list_files(path)
    if files[0].named:
        return _describe_file(path)
    suffixes = Counter(file.path.suffix.lower() for file in files)
    return {
        "kind": "folder" if path.is_dir() else "COCO file",
        "files": len(files),
        "formats": ", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common()),
        "bytes": sum(file.stamp[0] for file in files),
    }


def _describe_file(path: Path) -> Facts:
    if not is_video(path):
        return open_scene(path).describe()
    from foveate.operators.sources.decoding import Video

    with Video.open_file(path) as video:
        return video.describe()


def _camera(url: str) -> Camera:
    camera = Camera(url)
    if Path(camera.name).suffix.lower() in RASTER_DRIVERS:
        raise InputError(f"{camera.name}: a raster must be a local file")
    return camera
