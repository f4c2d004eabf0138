"""What a configuration will cost, from timing each stream's own model on its own frames."""

import time
from dataclasses import dataclass
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from foveate.deployments.pipeline import STAGES
from foveate.deployments.service.config import Config, Plan
from foveate.operators.cortex.detector import Detector
from foveate.operators.frame import Frame
from foveate.operators.sources import Feed
from foveate.operators.sources.live import Live
from foveate.stream import InputError
from foveate.stream.description import LIVE_SLOTS

SAMPLED_FRAMES = 8
ENGINE_SECONDS = 0.003
"""The engine's own CPU time for a frame, with an actor for each stage."""
RAY_BYTES, ACTOR_BYTES = 500e6, 130e6
"""Memory of the service with its idle Ray, and of each further process (docs/operations.md)."""


@dataclass(frozen=True)
class Cost:
    """One stream's. `problem` says why it could not be measured."""

    frame_seconds: float = 0.0
    frame_bytes: int = 0
    rate: float | None = None
    """Frames a second, if the source is live."""
    frames: int | None = None
    """In all, if it is finite and says so."""
    problem: str | None = None


@dataclass(frozen=True)
class Sizing:
    streams: dict[str, Cost]
    cores: float
    """To keep up with the live streams."""
    memory_bytes: float
    shared_bytes: float
    """The part of the memory that lies in /dev/shm."""


def check(config: str | PathLike[str]) -> Sizing:
    """Validate a configuration, open all that it names, and estimate its needs. Writes nothing."""
    read = Config.read(Path(config))
    read.engine()
    costs = {name: _measure(plan) for name, plan in read.plans().items()}
    lanes = read.settings.engine.lanes or 1
    slots = {
        name: LIVE_SLOTS if cost.rate else (len(STAGES) + 2) * lanes for name, cost in costs.items()
    }
    shared = sum(cost.frame_bytes * slots[name] for name, cost in costs.items())
    processes = len(STAGES) * lanes + len(costs)
    return Sizing(
        costs,
        sum(cost.frame_seconds * (cost.rate or 0) for cost in costs.values()),
        RAY_BYTES + ACTOR_BYTES * processes + shared,
        shared,
    )


def _measure(plan: Plan) -> Cost:
    parts = plan.source.sample() if isinstance(plan.source, Feed) else plan.stream.source.parts(0)
    items = chain.from_iterable(part.read(0) for part in parts)
    frames = (item for item in items if isinstance(item, Frame) and not item.blank)
    seconds = []
    sizes: list[int] = []
    try:
        started = time.process_time()
        for frame in islice(frames, SAMPLED_FRAMES):
            if not sizes:  # The first run of the stages may compile them.
                reading = time.process_time() - started
                _bytes_to_process(frame, plan)
                started = time.process_time() - reading
            sizes.append(_bytes_to_process(frame, plan))
            seconds.append(time.process_time() - started + ENGINE_SECONDS)
            started = time.process_time()
        rate = plan.source.rate if isinstance(plan.source, Live) else None
    except InputError as error:
        return Cost(problem=str(error))
    if not seconds:
        return Cost(problem="no frame could be read")
    workload = plan.source.workload
    return Cost(float(np.median(seconds)), max(sizes), rate, workload.frames if workload else None)


def _bytes_to_process(frame: Frame, plan: Plan) -> int:
    arrays = list(frame.picture.planes)

    def allocate(shape: tuple[int, ...], dtype: DTypeLike, /) -> NDArray[Any]:
        arrays.append(np.empty(shape, dtype))
        return arrays[-1]

    item: Any = frame
    for stage in STAGES:
        item = stage(item, cast(Detector, plan.stream.model), allocate)
    return sum(array.nbytes for array in arrays)
