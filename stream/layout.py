"""Which stages share a worker, and how many copies of each worker a lane has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from foveate.stream.protocols import Stage

Fusing: TypeAlias = bool | Sequence[Sequence[str]]
"""All stages, none, or runs of neighbours by name."""


@dataclass(frozen=True)
class Group:
    stages: tuple[Stage, ...]
    replicas: int

    @property
    def name(self) -> str:
        return "+".join(stage.__name__ for stage in self.stages)


def arrange(stages: Sequence[Stage], fuse: Fusing, replicas: Mapping[str, int]) -> list[Group]:
    names = [stage.__name__ for stage in stages]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"an engine needs stages with distinct names, not {names}")
    if isinstance(fuse, bool):
        fuse = [names] if fuse else []
    for name in [*replicas, *(name for run in fuse for name in run)]:
        if name not in names:
            raise ValueError(f"no stage is called {name!r}; there are {', '.join(names)}")
    if min(replicas.values(), default=1) < 1:
        raise ValueError(f"every stage needs at least one replica, not {dict(replicas)}")

    joins_previous: set[str] = set()
    for run in filter(None, fuse):
        first = names.index(run[0])
        if list(run) != names[first : first + len(run)]:
            raise ValueError(f"only neighbouring stages can be fused, in order, not {list(run)}")
        joins_previous.update(run[1:])
    runs: list[list[Stage]] = []
    for stage in stages:
        if stage.__name__ not in joins_previous:
            runs.append([])
        runs[-1].append(stage)
    return [Group(tuple(run), max(replicas.get(s.__name__, 1) for s in run)) for run in runs]
