"""What a configuration will cost, from timing each stream's own model on its own frames."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import cast

from foveate.deployments.costs import measure
from foveate.deployments.service.config import Config, Plan
from foveate.operators.cortex.detector import Detector
from foveate.operators.sources import Feed
from foveate.operators.sources.live import Live
from foveate.stream import InputError
from foveate.stream.description import LIVE_SLOTS

SAMPLED_SECONDS = 1.0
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
    lanes, workers = read.settings.engine.lanes or 1, read.placement().workers
    slots = {
        name: LIVE_SLOTS if cost.rate else (workers + 2) * lanes for name, cost in costs.items()
    }
    shared = sum(cost.frame_bytes * slots[name] for name, cost in costs.items())
    processes = workers * lanes + len(costs)
    return Sizing(
        costs,
        sum(cost.frame_seconds * (cost.rate or 0) for cost in costs.values()),
        RAY_BYTES + ACTOR_BYTES * processes + shared,
        shared,
    )


def _measure(plan: Plan) -> Cost:
    source = plan.source
    parts = source.sample() if isinstance(source, Feed) else plan.stream.source.parts(0)
    try:
        costs = measure(parts, cast(Detector, plan.stream.model), SAMPLED_SECONDS)
        rate = source.rate if isinstance(source, Live) else None
    except InputError as error:
        return Cost(problem=str(error))
    frames = source.workload.frames if source.workload else None
    return Cost(costs.frame_seconds, costs.most_bytes, rate, frames)
