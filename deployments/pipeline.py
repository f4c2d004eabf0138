"""Vision on the engine: the one place where the two meet."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from foveate.operators.cortex.carry import Carry
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.seams import Seams, merge
from foveate.operators.cortex.stages import perceive
from foveate.operators.frame import Frame, Place, Result
from foveate.operators.picture import Picture
from foveate.operators.sources import Feed, Files, Inputs
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.journal import Bookkeeper
from foveate.operators.sources.live import Live
from foveate.operators.sources.masking import Masked, Polygons, Unmask
from foveate.operators.sources.steady import Steady
from foveate.operators.sources.tiles import cut
from foveate.operators.tracking.health import HealthWatch
from foveate.operators.tracking.lookout import Lookout
from foveate.operators.tracking.tracker import WEAKEST_SCORE, Tracker
from foveate.stream import Stream
from foveate.stream.protocols import InputError, Operator, Part, Sink, Source, admitted

LIVE_CROP_BUDGET = 64
BOX_REACH = 2
"""In halos: the second pass may move a box, and make it larger than what it saw."""


def detection_stream(
    name: str,
    source: Inputs,
    detector: Detector,
    sinks: Sequence[Sink] = (),
    operators: Sequence[Operator] = (),
    *,
    tracking: Tracker | Lookout | None = None,
    ignore: Polygons = (),
    reuse: bool = True,
) -> Stream:
    """source -> retina -> V1 -> V2 -> classifier -> blobs -> second pass -> seams -> tracks

    Only a live source has a budget of crops: what a file gives never depends on load. Sinks get
    a large scene in pieces; with none, results are whole scenes. With `reuse`, what has not changed
    in a video keeps its objects and is not looked at.
    """
    budget = LIVE_CROP_BUDGET if detector.crop_budget is None else detector.crop_budget
    detector = replace(detector, crop_budget=budget if source.live else None)
    seams = Seams(BOX_REACH * detector.tiling().halo if sinks else None)
    if isinstance(source, Feed):
        sinks = [*sinks, Bookkeeper(source.journal)]
    steps: list[Operator] = [seams]
    if isinstance(source, Live):
        steps.append(HealthWatch(name, source.outage))
    if (tracking or ignore) and not is_footage(source):
        raise InputError("only video can be tracked or masked, and not all of the input is video")
    if tracking:
        detector = replace(detector, threshold=min(detector.threshold, WEAKEST_SCORE))
        steps.append(tracking)
    frames: Source = source
    if ignore:
        frames, steps = Masked(frames, ignore), [Unmask(), *steps]
    if reuse and is_footage(source) and detector.model.hierarchies:
        frames, steps = Steady(frames, detector.model.object_size), [Carry(), *steps]
    return Stream(name, frames, detector, [*steps, *operators], sinks)


def is_footage(source: Inputs) -> bool:
    if isinstance(source, Files):
        return all(is_video(file.path) for file in source.files)
    return source.live


def frames_in(parts: Iterable[Part]) -> Iterator[Frame]:
    """Without the engine: those that could be read, and show something."""
    items = (admitted(part, item, "") for part in parts for item in part.read(0))
    return (item for item in items if isinstance(item, Frame) and not item.blank)


def see(picture: Picture, detector: Detector, source: str = "array") -> Result:
    """The pipeline without the engine, for one picture in memory."""
    tiles = (
        Frame(picture.window(*window), Place(source, picture.size, core, origin=window[:2]))
        for window, core in cut(picture.size, detector.tiling())
    )
    return merge([perceive(tile, detector) for tile in tiles])
