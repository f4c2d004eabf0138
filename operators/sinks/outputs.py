"""From the outputs that a user names to sinks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from typing import Protocol

from foveate.operators.atomic import require_writable, writing
from foveate.operators.sinks.attention import AttentionMaps
from foveate.operators.sinks.coco import CocoResults
from foveate.operators.sinks.events import EventCrops, EventLog
from foveate.operators.sinks.folders import Crops
from foveate.operators.sinks.geography import no_georeference
from foveate.operators.sinks.jsonl import JsonLines
from foveate.operators.sinks.mot import MotText
from foveate.operators.sinks.retention import UNLIMITED, Limits
from foveate.operators.sinks.rotation import RotatingLog
from foveate.operators.sinks.spool import Spool
from foveate.operators.sinks.table import Table
from foveate.operators.sinks.text import StandardOutput, TextSink
from foveate.operators.sources import Feed, Files, Inputs, Replay
from foveate.operators.sources.formats import COCO_SUFFIX, is_video
from foveate.operators.sources.listing import File
from foveate.operators.sources.tiles import OpenScene
from foveate.stream.protocols import InputError, Sink

STANDARD_OUTPUT = "-"


class Output(Sink, Protocol):
    def discard(self) -> None:
        """Close, and remove the spool of a run that will not be resumed. Outputs stay."""


@dataclass(frozen=True)
class Extras:
    tracks: bool = False
    """Whether the results will have tracks."""
    overlay: bool = False
    """Whether a video is to show the attention map."""
    limit: float = inf
    """The bytes to keep of a text file that grows as results come."""


PLAIN = Extras()


def _coco(path: Path, source: Inputs | None, extras: Extras) -> Output:
    categories = None
    match source:
        case Files(given=[only]) if only.suffix.lower() == COCO_SUFFIX and only.is_file():
            from foveate.operators.labels.coco import coco_categories

            categories = coco_categories(only)
    return TextSink(CocoResults(categories), Spool(path))


def _geojson(path: Path, source: Inputs | None, extras: Extras) -> Output:
    from foveate.operators.sinks.geojson import GeoJson

    _require_map(source)
    return GeoJson(path)


def _geopackage(path: Path, source: Inputs | None, extras: Extras, append: bool = False) -> Output:
    from foveate.operators.sinks.geopackage import GeoPackage

    _require_map(source)
    return GeoPackage(path, append)


def _require_map(source: Inputs | None) -> None:
    """Look at the named files now, before any work. A feed refuses its scenes one by one."""
    if isinstance(source, Files):
        for file in source.files:
            if is_video(file.path) or (
                file.named and OpenScene(file, source.viewing).view.resolution is None
            ):
                raise no_georeference(file.name)
    elif source is not None and not isinstance(source, Feed):
        raise no_georeference(source.name)


def _video(path: Path, source: Inputs | None, extras: Extras) -> Output:
    from foveate.operators.sinks.annotated import AnnotatedVideo

    return AnnotatedVideo(path, _one_video(source, f"{path}: an annotated video"), extras.overlay)


def _mot(path: Path, source: Inputs | None, extras: Extras) -> Output:
    if not extras.tracks:
        raise InputError(f"{path}: MOT text needs tracks; add --track")
    _one_video(source, f"{path}: MOT text")
    return MotText(path)


def _one_video(source: Inputs | None, output: str) -> File:
    match source:
        case Files(files=[only]) if is_video(only.path):
            return only
    raise InputError(f"{output} needs exactly one video file as input")


_SINKS: dict[str, Callable[[Path, Inputs | None, Extras], Output]] = {
    ".jsonl": lambda path, *_: TextSink(JsonLines(), Spool(path)),
    ".json": _coco,
    ".geojson": _geojson,
    ".gpkg": _geopackage,
    ".csv": lambda path, _, extras: TextSink(Table(extras.tracks), Spool(path)),
    ".mp4": _video,
    ".txt": _mot,
}
_APPENDABLE: dict[str, Callable[[Path, Inputs | None, Extras], Output]] = {
    ".jsonl": lambda path, _, extras: TextSink(JsonLines(), RotatingLog(path, extras.limit)),
    ".csv": lambda path, _, extras: TextSink(Table(extras.tracks), RotatingLog(path, extras.limit)),
    ".gpkg": partial(_geopackage, append=True),
}


def open_sink(
    path: str | Path, source: Inputs | None = None, *, append: bool = False, extras: Extras = PLAIN
) -> Output:
    """The sink for a file's extension, for results from `source`. Nothing is written yet.

    With `append`, results are added to the file as they come, instead of replacing it at the end.
    """
    if str(path) == STANDARD_OUTPUT:
        return StandardOutput(JsonLines())
    path = Path(path)
    suffix = path.suffix.lower()
    known = _APPENDABLE if append else _SINKS
    if suffix not in known:
        what = "an output that grows as results come" if append else "an output"
        raise InputError(f"{path}: {what} must end in one of {', '.join(known)}")
    return known[suffix](_output_file(path, source), source, extras)


def open_crops(
    folder: str | Path, source: Inputs | None = None, limits: Limits = UNLIMITED
) -> Output:
    """A sink that saves `Detections.crops`."""
    return Crops(_picture_folder(Path(folder), source), limits)


def open_attention(
    folder: str | Path, source: Inputs | None = None, limits: Limits = UNLIMITED
) -> Output:
    """A sink that saves `Result.attention`."""
    return AttentionMaps(_picture_folder(Path(folder), source), limits)


def open_event_log(path: Path, source: Inputs, limit: float) -> Sink:
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path}: a log of events must end in .jsonl")
    return EventLog(RotatingLog(_output_file(path, source), limit))


def open_event_crops(folder: Path, source: Inputs, limits: Limits) -> Sink:
    return EventCrops(_picture_folder(folder, source), limits)


def _output_file(path: Path, source: Inputs | None) -> Path:
    require_writable(path)
    if path.exists():
        _require_no_input(path, source)
    return path


def _picture_folder(folder: Path, source: Inputs | None) -> Path:
    with writing(folder):
        require_writable(folder, folder if folder.exists() else folder.parent)
    for given in source.given if isinstance(source, Files | Feed) else ():
        if folder.resolve().is_relative_to(given.resolve()):
            raise InputError(f"{folder}: lies in {given}, so its pictures would become inputs")
    return folder


def _require_no_input(path: Path, source: Inputs | None) -> None:
    inputs = [source.path] if isinstance(source, Replay) else []
    if isinstance(source, Files):
        inputs = [*source.given, *(file.path for file in source.files if not file.remote)]
    if isinstance(source, Files | Feed):
        layers = (source.viewing.aoi, source.viewing.mask)
        inputs += [Path(layer) for layer in layers if layer and Path(layer).exists()]
    if any(map(path.samefile, inputs)):
        raise InputError(f"{path}: is one of the inputs; choose another name for the output")
