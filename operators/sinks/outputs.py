"""From the outputs that a user names to sinks."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from foveate.operators.atomic import require_writable, writing
from foveate.operators.sinks.coco import CocoResults
from foveate.operators.sinks.folders import AttentionMaps, Crops
from foveate.operators.sinks.geography import no_georeference
from foveate.operators.sinks.geojson import GeoJson
from foveate.operators.sinks.jsonl import JsonLines
from foveate.operators.sinks.spool import Log, Spool
from foveate.operators.sinks.table import Table
from foveate.operators.sinks.text import Format, StandardOutput, TextSink
from foveate.operators.sources import Files, Inputs, Replay
from foveate.operators.sources.formats import COCO_SUFFIX, is_video
from foveate.operators.sources.pictures import open_scene
from foveate.stream.protocols import InputError, Sink

STANDARD_OUTPUT = "-"


class Output(Sink, Protocol):
    def discard(self) -> None:
        """Close, and remove the spool of a run that will not be resumed. Outputs stay."""


def _coco(path: Path, source: Inputs | None) -> Output:
    categories = None
    match source:
        case Files(given=[only]) if only.suffix.lower() == COCO_SUFFIX and only.is_file():
            from foveate.operators.labels.coco import coco_categories

            categories = coco_categories(only)
    return TextSink(CocoResults(categories), Spool(path))


def _geojson(path: Path, source: Inputs | None) -> Output:
    """A large scene's result comes only at its end, so look at the named files now."""
    if isinstance(source, Files):
        for file in source.files:
            if is_video(file.path) or (file.named and not open_scene(file.path).georeference):
                raise no_georeference(file.path)
    elif source is not None:
        raise no_georeference(source.name)
    return TextSink(GeoJson(), Spool(path))


def _video(path: Path, source: Inputs | None) -> Output:
    from foveate.operators.sinks.annotated import AnnotatedVideo

    match source:
        case Files(files=[only]) if is_video(only.path):
            return AnnotatedVideo(path, only.path)
    raise InputError(f"{path}: an annotated video needs exactly one video file as input")


_SINKS: dict[str, Callable[[Path, Inputs | None], Output]] = {
    ".jsonl": lambda path, _: TextSink(JsonLines(), Spool(path)),
    ".json": _coco,
    ".geojson": _geojson,
    ".csv": lambda path, _: TextSink(Table(), Spool(path)),
    ".mp4": _video,
}
_APPENDABLE: dict[str, Callable[[], Format]] = {".jsonl": JsonLines, ".csv": Table}


def open_sink(path: str | Path, source: Inputs | None = None, *, append: bool = False) -> Output:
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
    require_writable(path)
    if path.exists():
        _require_no_input(path, source)
    return TextSink(_APPENDABLE[suffix](), Log(path)) if append else _SINKS[suffix](path, source)


def open_crops(folder: str | Path, source: Inputs | None = None) -> Output:
    """A sink that saves `Detections.crops`."""
    return Crops(_picture_folder(Path(folder), source))


def open_attention(folder: str | Path, source: Inputs | None = None) -> Output:
    """A sink that saves `Result.attention`."""
    return AttentionMaps(_picture_folder(Path(folder), source))


def _picture_folder(folder: Path, source: Inputs | None) -> Path:
    with writing(folder):
        require_writable(folder, folder if folder.exists() else folder.parent)
    for given in source.given if isinstance(source, Files) else ():
        if folder.resolve().is_relative_to(given.resolve()):
            raise InputError(f"{folder}: lies in {given}, so its pictures would become inputs")
    return folder


def _require_no_input(path: Path, source: Inputs | None) -> None:
    inputs = [source.path] if isinstance(source, Replay) else []
    if isinstance(source, Files):
        inputs = [*source.given, *(file.path for file in source.files)]
    if any(map(path.samefile, inputs)):
        raise InputError(f"{path}: is one of the inputs; choose another name for the output")
