"""From the inputs that a user names to a source."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from foveate.operators.frame import Tiling
from foveate.operators.imagery import AS_STORED, Viewing
from foveate.operators.sources.feed import Feed
from foveate.operators.sources.files import Files
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.listing import File, list_files
from foveate.operators.sources.live import Camera, Live
from foveate.operators.sources.remote import Link
from foveate.operators.sources.scene import Facts
from foveate.operators.sources.tiles import OpenScene
from foveate.operators.urls import is_url
from foveate.stream.protocols import InputError

Inputs: TypeAlias = Files | Live | Feed


def open_inputs(
    inputs: Sequence[str | Path], tiling: Tiling, viewing: Viewing = AS_STORED
) -> Inputs:
    """Images, rasters, videos, folders and COCO files in the order given, or one stream's URL."""
    if not inputs:
        raise InputError("no input was given")
    if tiling.core < 1 or tiling.grid < 1 or tiling.halo < 0:
        raise InputError(f"a tile must be at least one pixel wide, unlike {tiling}")
    texts = list(map(str, inputs))
    for camera in (Camera(text) for text in texts if is_url(text) and not Link(text).is_file()):
        if len(inputs) > 1:
            raise InputError(f"{camera.name}: a stream never ends, so it must be the only input")
        _require_whole_view(camera.name, viewing)
        return camera
    files = tuple(file for text in texts for file in _files(text))
    for file in files:
        if is_video(file.path):
            _require_whole_view(file.name, viewing)
            if file.named:
                with file.open_video() as video:
                    video.first()  # Refuses a file that does not open, before any work.
    _require_something_to_see([file for file in files if not is_video(file.path)], viewing)
    return Files(tuple(Path(text) for text in texts if not is_url(text)), files, tiling, viewing)


def _files(text: str) -> list[File]:
    if not is_url(text):
        return list_files(Path(text))
    link = Link(text)
    return [File(Path(f"link{link.suffix}"), (0, 0), named=True, remote=link)]


def _require_whole_view(name: str, viewing: Viewing) -> None:
    if viewing.bands or viewing.aoi or viewing.mask:
        raise InputError(f"{name}: is video, and --bands, --aoi and --mask are for rasters")


def _require_something_to_see(stills: list[File], viewing: Viewing) -> None:
    """Refuse named files that do not open or suit the model, and an area that misses them all."""
    interests = [OpenScene(file, viewing).interest for file in stills if file.named]
    if viewing.aoi is not None:
        from foveate.operators.layers import Layer

        Layer.read(viewing.aoi).polygons()
        missed = sum(each is not None and each.area.is_empty for each in interests)
        if missed == len(stills) and viewing.mask is None:
            raise InputError(f"{viewing.aoi}: the area lies outside {stills[0].name}")


def describe(location: str | Path) -> Facts:
    """What one input is: its size, bands, type, codec, rate, coordinate system and so on."""
    if is_url(text := str(location)) and not Link(text).is_file():
        return Camera(text).describe()
    path, files = Path(location), _files(text)
    if files[0].named:
        return _describe_file(files[0])
    suffixes = Counter(file.path.suffix.lower() for file in files)
    return {
        "kind": "folder" if path.is_dir() else "COCO file",
        "files": len(files),
        "formats": ", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common()),
        "bytes": sum(file.stamp[0] for file in files),
    }


def _describe_file(file: File) -> Facts:
    if not is_video(file.path):
        return file.open_scene().describe()
    with file.open_video() as video:
        return video.describe()
