"""What the benchmarks share: the data, the machine's name, and a place for what they make."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import foveate
from foveate.operators.kernels import isa
from foveate.operators.labels import read_labels
from foveate.operators.labels.dataset import Labels

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("FOVEATE_DATA", ROOT.parent / "shared" / "data"))
WORK = ROOT / "build" / "benchmarks"


@dataclass(frozen=True)
class Task:
    name: str
    overhead: bool
    one_class: bool = True

    def path(self, split: str) -> Path:
        return DATA / "tasks" / self.name / f"{split}.json"

    def labels(self, split: str) -> Labels:
        return read_labels(self.path(split))


TASKS = {
    task.name: task
    for task in (
        Task("aerial_cars", overhead=True),
        Task("campus_people", overhead=False),
        Task("drone_1080p", overhead=True),
        Task("roadside_cars", overhead=False),
        Task("satellite_airplanes", overhead=True),
        Task("satellite_vehicles", overhead=True),
        Task("thermal_people", overhead=False),
        Task("satellite_mixed", overhead=True, one_class=False),
    )
}


def begin() -> None:
    """Say what the figures were measured on, or stop if there is no data."""
    if not DATA.is_dir():
        raise SystemExit("skipped: this benchmark needs the public data; set FOVEATE_DATA")
    WORK.mkdir(parents=True, exist_ok=True)
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = dict(map(str.strip, line.split(":", 1)) for line in lines if ":" in line)
    cpu = f"{facts.get('model name')} (family {facts.get('cpu family')})"
    print(f"{cpu}, {len(os.sched_getaffinity(0))} cores, {isa.selected().name}\n", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def median_milliseconds(
    contenders: dict[str, Callable[[], object]], repeats: int = 40
) -> dict[str, float]:
    """They take turns, so that whatever disturbs one disturbs all."""
    times = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            times[name].append(time.perf_counter() - started)
    return {name: 1000 * float(np.median(seconds)) for name, seconds in times.items()}


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command_seconds(*arguments: object) -> float:
    command = [sys.executable, "-m", "foveate", *arguments]
    return seconds_of(lambda: subprocess.run(command, check=True, capture_output=True))


def rate_of(results: Iterable[object]) -> float:
    """Results a second, from the first to the last."""
    arrivals = [time.perf_counter() for _ in results]
    return (len(arrivals) - 1) / (arrivals[-1] - arrivals[0])


@contextmanager
def plot(name: str, panels: int = 1):
    """Gives the axes, and saves the figure afterwards."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5 * panels, 3.8), layout="constrained")
    yield figure.subplots(1, panels, squeeze=False)[0]
    figure.savefig(WORK / f"{name}.png", dpi=130)


def shipped_model(task: Task) -> Path:
    """The default recipe's model for a task, trained once."""
    path = WORK / f"tuned-{task.name}-0.fov"
    if not path.exists():
        foveate.train(task.path("train"), path, overhead=task.overhead)
    return path
