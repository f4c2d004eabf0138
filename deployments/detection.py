"""`foveate detect` as functions."""

import glob
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

from numpy.typing import NDArray

from foveate.deployments.models import Location, load
from foveate.deployments.pipeline import detection_stream, is_footage, see
from foveate.deployments.placement import MOST_THREADS, EngineName, Placement, usable_cores
from foveate.deployments.scenes import Bands, viewing_for
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.stages import STAGES
from foveate.operators.detections import Detections
from foveate.operators.frame import Result
from foveate.operators.imagery import Viewing
from foveate.operators.picture import COLOUR_PLANES, Picture
from foveate.operators.sinks import open_attention, open_crops, open_sink
from foveate.operators.sinks.outputs import STANDARD_OUTPUT, Extras
from foveate.operators.sinks.spool import CannotResumeError, hidden_beside
from foveate.operators.sources import Files, Inputs, open_inputs
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.listing import File
from foveate.operators.sources.tiles import OpenScene
from foveate.operators.tracking.tracker import Tracker
from foveate.operators.urls import is_url, redact
from foveate.stream import Engine, InputError, Stream, Tally
from foveate.stream.protocols import Stage, State

WORTH_A_LEDGER = 50e6
WORTH_RAY = 10e9
"""Pixels. Ray takes seconds to start, which only a job of minutes earns back."""


class Choices(TypedDict, total=False):
    threshold: float | None
    """By default, the model's own."""
    classes: Sequence[str] | None
    second_pass: bool


class Options(Choices, total=False):
    engine: EngineName | None
    """By default, Ray for live sources and long jobs."""
    address: str | None
    """A Ray cluster to join."""
    lanes: int | None
    fuse: bool | None
    """Whether the stages share workers. By default they do inline, and on under four cores."""
    stages: Sequence[Stage]
    """In the place of `STAGES`, to add one's own."""
    tile: int | None
    """The side, in pixels, of the tiles that large scenes are cut into. Results do not change."""
    bands: Bands | None
    """A raster's bands in the model's order. By default they are matched by name."""
    aoi: Location | None
    """Polygons outside which nothing is looked for."""
    mask: Location | None
    """Clouds: polygons, or a raster that is not zero there. `{stem}` is each scene's name."""
    track: bool
    """Give each object in a video an identity that lasts from frame to frame."""
    reuse: bool
    """Whether the parts of a video that have not changed keep their objects. They do by default."""


def make_detector(
    model: Model | Location, choices: Choices, crops: bool = False, attention: bool = False
) -> Detector:
    model, threshold, classes = load(model), choices.get("threshold"), choices.get("classes")
    return Detector(
        model,
        model.threshold if threshold is None else threshold,
        tuple(classes) if classes else None,
        choices.get("second_pass", True),
        keep_crops=crops,
        keep_attention=attention,
    )


def detect_array(model: Model, pixels: NDArray[Any], **choices: Unpack[Choices]) -> Detections:
    """Find objects in uint8 (height, width) grey or (height, width, bands) pixels, RGB first."""
    _require_known(choices, Choices)
    return see(Picture.from_array(pixels), make_detector(model, choices)).detections


def results(
    model: Model | Location, inputs: Location | Sequence[Location], **options: Unpack[Options]
) -> Iterator[Result]:
    """Yield what is found in each image, video frame or raster, in order."""
    _require_known(options, Options)
    detector = make_detector(model, options)
    source = open_source(inputs, detector, options)
    stream = detection_stream(
        "detect",
        source,
        detector,
        tracking=_tracker(source, detector, options),
        reuse=options.get("reuse", True),
    )
    return engine_for(source, options).results(stream)


def detect(
    model: Model | Location,
    inputs: Location | Sequence[Location],
    output: Location | Sequence[Location],
    *,
    crops: Location | None = None,
    attention: Location | None = None,
    overlay: bool = False,
    learn: bool = False,
    progress: Callable[[Tally, int | None], object] = lambda tally, expected: None,
    **options: Unpack[Options],
) -> Tally:
    """Write what is found to each `output`, in the format of its extension.

    `crops` and `attention` are folders for each object's picture and each frame's heat, which
    `overlay` lays over an annotated video. `progress` is given the frames so far, and the number
    expected. The tally says which could not be read. A long job that was killed, or failed to read
    or write, goes on where it stopped. With `learn`, the model adapts to the input's conditions.
    """
    _require_known(options, Options)
    detector = make_detector(model, options, crops is not None, overlay or attention is not None)
    source = open_source(inputs, detector, options)
    outputs = _listed(output)
    if overlay and not any(path.lower().endswith(".mp4") for path in outputs):
        raise InputError("the overlay is for an annotated video, and no output ends in .mp4")
    tracker = _tracker(source, detector, options)
    extras = Extras(tracks=tracker is not None, overlay=overlay)
    sinks = [open_sink(path, source, append=source.live, extras=extras) for path in outputs]
    sinks += [open_crops(Path(crops), source)] if crops is not None else []
    sinks += [open_attention(Path(attention), source)] if attention is not None else []
    watch = _SomethingRead(redact(first) if is_url(first := _listed(inputs)[0]) else first)
    watches = [] if source.live else [watch]
    stream = detection_stream(
        "detect",
        source,
        detector,
        sinks,
        watches,
        tracking=tracker,
        reuse=options.get("reuse", True),
    )
    job = f"{crops} {attention} {extras} {tracker}"
    ledger = None if learn or "stages" in options else _ledger_for(stream, source, outputs, job)

    def report(tallies: dict[str, Tally]) -> None:
        progress(tallies[stream.name], source.workload.frames if source.workload else None)

    with ExitStack() as tidy, engine_for(source, options, ledger) as engine:
        # Only now is the ledger ours, and not that of the same command run twice at once.
        if ledger is not None:
            tidy.callback(_forget, Path(outputs[0]))
        for sink in sinks:
            tidy.callback(sink.discard)
        if learn:
            from foveate.deployments.teaching.adapting import adapting

            stream = tidy.enter_context(adapting(engine, stream, model))
        try:
            return engine.run([stream], report)[stream.name]
        except InputError as error:
            if ledger is not None and watch.seen and not isinstance(error, CannotResumeError):
                tidy.pop_all()  # A link may be renewed or a lock lifted, and the job then goes on.
            raise


def open_source(
    inputs: Location | Sequence[Location], detector: Detector, options: Options
) -> Inputs:
    """Open the inputs, refusing at once those that do not suit the model."""
    model = detector.model
    viewing = viewing_for(model, options.get("bands"), options.get("aoi"), options.get("mask"))
    source = open_inputs(_listed(inputs), detector.tiling(options.get("tile")), viewing)
    if isinstance(source, Files):
        for file in source.files:
            if file.named or (file is source.files[0] and model.planes not in (1, COLOUR_PLANES)):
                model.require_planes(_planes_in(file, viewing), file.name)
    return source


def _tracker(source: Inputs, detector: Detector, options: Options) -> Tracker | None:
    return Tracker(detector.threshold, live=source.live) if options.get("track") else None


def _planes_in(file: File, viewing: Viewing) -> int:
    if is_video(file.path):
        return COLOUR_PLANES
    return OpenScene(file, viewing).view.scene.planes


def engine_for(source: Inputs, options: Options, ledger: Path | None = None) -> Engine:
    workload, address, lanes = source.workload, options.get("address"), options.get("lanes")
    long = source.live or (workload is not None and workload.pixels > WORTH_RAY)
    name = options.get("engine") or ("ray" if long or address else "inline")
    if name == "inline" and not (lanes or is_footage(source)):
        # Each lane has a reader of its own, so files and tiles are decoded side by side.
        lanes = (
            min(usable_cores(), workload.frames if workload else MOST_THREADS, MOST_THREADS) or 1
        )
    stages = options.get("stages", STAGES)
    return Placement(name, address, lanes, options.get("fuse"), stages=stages).engine(ledger)


def _ledger_for(stream: Stream, source: Inputs, outputs: list[str], extras: str) -> Path | None:
    """A hidden file named after the whole job, so that only the same command takes it up."""
    short = source.workload is not None and source.workload.pixels < WORTH_A_LEDGER
    if source.live or short or STANDARD_OUTPUT in outputs or stream.model is None:
        return None
    job = repr((stream.source.fingerprint, stream.model.fingerprint, outputs, extras))
    output = Path(outputs[0])
    ledger = hidden_beside(output, f".ledger-{hashlib.sha256(job.encode()).hexdigest()[:12]}")
    if not ledger.exists():
        _forget(output)
    return ledger


def _forget(output: Path) -> None:
    for path in output.parent.glob(f"{glob.escape(hidden_beside(output, '.ledger-').name)}*"):
        path.unlink(missing_ok=True)


def _listed(locations: Location | Sequence[Location]) -> list[str]:
    return list(map(str, [locations] if isinstance(locations, str | PathLike) else locations))


def _require_known(given: Mapping[str, object], kind: Any) -> None:
    if unknown := given.keys() - kind.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


@dataclass
class _SomethingRead:
    """An `Operator` that keeps a run which could read nothing from replacing an earlier output."""

    name: str
    seen: bool = False

    def process(self, result: Result) -> list[Result]:
        self.seen = True
        return [result]

    def finish(self) -> list[Result]:
        if not self.seen:
            raise InputError(f"{self.name}: not one frame could be read")
        return []

    def save(self) -> State:
        return self.seen

    def restore(self, state: State) -> None:
        self.seen = bool(state)
