"""Where the stages run: in threads or in Ray's actors, and how many of each."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from foveate.operators.cortex.stages import STAGES
from foveate.stream import Engine, InlineRunner, InputError, RayRunner, Runner
from foveate.stream.engine import STAGE_TIMEOUT
from foveate.stream.layout import Fusing, arrange
from foveate.stream.protocols import Stage
from foveate.stream.ray_runner import CORES_PER_LANE

EngineName: TypeAlias = Literal["ray", "inline"]

MOST_THREADS = 8
"""Beyond this, the Python between the kernels keeps threads waiting for one another."""


@dataclass(frozen=True)
class Placement:
    """Whatever is not given is chosen to suit this machine."""

    runner: EngineName
    address: str | None = None
    lanes: int | None = None
    fuse: Fusing | None = None
    replicas: Mapping[str, int] | None = None
    stages: Sequence[Stage] = STAGES

    def __post_init__(self) -> None:
        if self.runner not in get_args(EngineName):
            raise InputError(f"the engine is ray or inline, not {self.runner!r}")
        if self.address and self.runner != "ray":
            raise InputError("an address needs the ray engine")

    def engine(self, ledger: Path | None = None, stage_timeout: float = STAGE_TIMEOUT) -> Engine:
        return Engine(
            self.stages,
            make_runner(self.runner, self.address, self.lanes),
            ledger=ledger,
            fuse=self._fusing,
            replicas=self._replicas,
            stage_timeout=stage_timeout,
        )

    @property
    def workers(self) -> int:
        """In each lane."""
        return sum(group.replicas for group in arrange(self.stages, self._fusing, self._replicas))

    @property
    def _fusing(self) -> Fusing:
        """On too few cores, an actor for each stage would only take turns, with a cold cache."""
        if self.fuse is not None:
            return self.fuse
        cramped = usable_cores() < CORES_PER_LANE and not (self.address or self.replicas)
        return cramped or self.runner == "inline"

    @property
    def _replicas(self) -> Mapping[str, int]:
        """A lane with all its stages in one worker has a copy of it for each of its cores."""
        if self.replicas or self.address or self.lanes or self._fusing is not True:
            return self.replicas or {}
        most = MOST_THREADS if self.runner == "inline" else CORES_PER_LANE
        return {self.stages[0].__name__: min(usable_cores(), most)}


def make_runner(engine: EngineName, address: str | None = None, lanes: int | None = None) -> Runner:
    if engine == "inline":
        return InlineRunner(lanes or 1)
    return RayRunner(address, lanes, initializer=_one_thread)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


def _one_thread() -> None:
    """Actors are the parallelism. Left alone, OpenCV would take every core in each of them."""
    import cv2

    cv2.setNumThreads(1)
