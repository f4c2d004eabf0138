"""What a frame costs in each stage, on this machine."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from foveate.deployments.detection import make_detector, open_source
from foveate.deployments.models import Location
from foveate.deployments.pipeline import detection_stream, frames_in
from foveate.deployments.placement import usable_cores
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.stages import STAGES
from foveate.operators.frame import Frame
from foveate.stream import InputError
from foveate.stream.protocols import Part

ENGINE_SECONDS = 0.003
"""The engine's own CPU time for a frame, with an actor for each stage (docs/performance.md)."""
DRAWN_FRAMES, DRAWN_RATE = 60, 30


@dataclass
class Costs:
    frames: int = 0
    pixels: int = 0
    most_bytes: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Of CPU time over all frames: in `reading`, and in each stage."""

    @property
    def frame_seconds(self) -> float:
        return sum(self.seconds.values()) / self.frames + ENGINE_SECONDS


def measure(parts: Iterable[Part], detector: Detector, seconds: float) -> Costs:
    """Run frames through the stages here and now, for about so long."""
    costs, deadline = Costs(), np.inf
    started = time.process_time()
    for frame in frames_in(parts):
        costs.seconds["reading"] += time.process_time() - started
        if not costs.frames:
            _through_stages(frame, detector, Costs())  # The first run may compile them.
            deadline = time.monotonic() + seconds
        _through_stages(frame, detector, costs)
        if time.monotonic() > deadline:
            break
        started = time.process_time()
    if not costs.frames:
        raise InputError("no frame could be read")
    return costs


def bench(
    model: Model | Location, source: Location | None = None, seconds: float = 5
) -> dict[str, Any]:
    """CPU time in each stage on `source`, and the rates that follow for all of the cores."""
    from foveate.operators.kernels import isa

    detector = make_detector(model, {})
    with TemporaryDirectory() as folder:
        opened = open_source(source or _drawn_clip(Path(folder)), detector, {})
        stream = detection_stream("bench", opened, detector)
        costs = measure(stream.source.parts(0), cast(Detector, stream.model), seconds)
    rate = usable_cores() / costs.frame_seconds
    return {
        "instruction set": isa.selected().name,
        "cores": usable_cores(),
        "frames measured": costs.frames,
        **{f"{name}, ms": round(1000 * s / costs.frames, 1) for name, s in costs.seconds.items()},
        "slowest": max(costs.seconds, key=costs.seconds.__getitem__),
        "frames a second, at most": round(rate, 1),
        "megapixels a second, at most": round(rate * costs.pixels / costs.frames / 1e6, 1),
    }


def _through_stages(frame: Frame, detector: Detector, costs: Costs) -> None:
    arrays = list(frame.picture.planes)

    def allocate(shape: tuple[int, ...], dtype: DTypeLike, /) -> NDArray[Any]:
        arrays.append(np.empty(shape, dtype))
        return arrays[-1]

    item: Any = frame
    for stage in STAGES:
        started = time.process_time()
        item = stage(item, detector, allocate)
        costs.seconds[stage.__name__] += time.process_time() - started
    costs.frames += 1
    costs.pixels += prod(np.subtract(frame.place.core[2:], frame.place.core[:2]).tolist())
    costs.most_bytes = max(costs.most_bytes, sum(array.nbytes for array in arrays))


def _drawn_clip(folder: Path) -> Path:
    from foveate.deployments.harbour import Harbour
    from foveate.operators.sinks.h264 import write_h264

    harbour, times = Harbour(0), np.arange(DRAWN_FRAMES) / DRAWN_RATE
    write_h264(
        folder / "harbour.mp4", ((each, harbour.frame(each)[0]) for each in times), DRAWN_RATE
    )
    return folder / "harbour.mp4"
