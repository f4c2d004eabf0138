"""Speed, each figure beside its peer in the same run. Give it the machine to itself.

python -m benchmarks.speed [layers] [video] [engine] [tasks] [training]
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import psutil

import foveate
from benchmarks.common import DATA, TASKS, WORK, begin, print_table, shipped_model
from foveate.deployments.pipeline import STAGES, see
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import run_layers
from foveate.operators.frame import Frame, Place
from foveate.operators.kernels.retina import equalise
from foveate.operators.labels.pixels import pictures_of
from foveate.operators.learning.recipe import load_recipe
from foveate.operators.picture import Picture
from foveate.operators.sources.pictures import read_frames
from foveate.stream import Engine, InlineRunner, RayRunner, Stream

VIDEO = DATA / "video" / "traffic_1080p_vp9.mp4"
REPEATS = 40


@contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def median_milliseconds(contenders: dict[str, Callable[[], object]]) -> dict[str, float]:
    """They take turns, so that whatever disturbs one disturbs all."""
    times = {name: [] for name in contenders}
    for _ in range(REPEATS):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            times[name].append(time.perf_counter() - started)
    return {name: 1000 * float(np.median(seconds)) for name, seconds in times.items()}


def layers() -> None:
    """V1 to the readout on every pixel of a 1080p frame, on one core."""
    from benchmarks.openvino_peer import compile_first_pass

    model = foveate.load(shipped_model(TASKS["drone_1080p"]))
    picture = Picture.from_array(next(read_frames(VIDEO, [0])).to_rgb())
    retina = equalise(np.array(picture.planes)[:, None])
    buffers = [cache(np.empty) for _ in model.first.layers]

    def ours():
        maps = retina
        for layer, allocate in zip(model.first.layers, buffers, strict=True):
            maps = run_layers((layer,), maps, allocate)
        return maps

    def openvino(normalised: bool):
        request = compile_first_pass(model, 1080, 1920, 1, normalised).create_infer_request()
        return lambda: request.infer(retina, share_inputs=True, share_outputs=True)[0]

    with one_core():
        contenders = {
            "Foveate": ours,
            "OpenVINO int8, the same layers": openvino(normalised=True),
            "OpenVINO int8, leaving out the norms": openvino(normalised=False),
        }
        errors = {name: float(np.abs(run() - ours()).mean()) for name, run in contenders.items()}
        times = median_milliseconds(contenders)
    print(f"{model.first.operations * 1920 * 1080 / 1e9:.1f} G operations")
    print_table(
        ["layers", "ms", "times ours", "mean difference from ours"],
        ([name, ms, ms / times["Foveate"], errors[name]] for name, ms in times.items()),
    )


def video() -> None:
    """From a 1080p file to JSON lines, through the command and through Python, on all cores."""
    path, rows = shipped_model(TASKS["drone_1080p"]), []
    for engine in ("inline", "ray"):
        output = WORK / f"{engine}.jsonl"
        command = [sys.executable, "-m", "foveate", "detect", path, VIDEO, "-o", output]
        started = time.perf_counter()
        subprocess.run([*command, "--engine", engine], check=True, capture_output=True)
        whole = time.perf_counter() - started
        arrivals = [time.perf_counter() for _ in foveate.results(path, VIDEO, engine=engine)]
        rate = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0])
        rows.append([engine, len(output.read_text().splitlines()), whole, rate])
    print_table(["engine", "lines", "seconds, whole command", "frames a second, started"], rows)
    same = (WORK / "ray.jsonl").read_bytes() == (WORK / "inline.jsonl").read_bytes()
    print(f"The two outputs are {'identical' if same else 'DIFFERENT'}.\n")

    detector, spent = Detector(model := foveate.load(path), model.threshold), {}
    pictures = read_frames(VIDEO, range(312))
    for _ in range(312):
        started = time.process_time()
        picture = next(pictures)
        item = Frame(picture, Place.whole("video", picture.size))
        spent.setdefault("decoding", []).append(time.process_time() - started)
        for stage in STAGES:
            started = time.process_time()
            item = stage(item, detector)
            spent.setdefault(stage.__name__, []).append(time.process_time() - started)
    print_table(["CPU ms a frame", *spent], [["", *(1000 * np.median(s) for s in spent.values())]])


@dataclass(frozen=True)
class _Blanks:
    """A source of 1080p frames that cost nothing to read."""

    count: int
    live, fingerprint = False, "blanks"

    def parts(self, start):
        return [self][start:]

    def read(self, start):
        return (np.zeros((1620, 1920), np.uint8) for _ in range(start, self.count))


@dataclass
class _Idle:
    """A stage that only takes room for a layer's output."""

    __name__: str

    def __call__(self, item, model, allocate):
        return 0 if self.__name__ == STAGES[-1].__name__ else allocate((540, 960, 4), np.uint8)


def engine() -> None:
    """What the engine itself costs, in all processes together."""
    rows, stages = [], [_Idle(stage.__name__) for stage in STAGES]
    for name, runner, fuse in [
        ("inline", InlineRunner(), None),
        ("Ray, an actor for each stage", RayRunner(), False),
        ("Ray, stages fused", RayRunner(), True),
    ]:
        spent = []
        for index, _ in enumerate(
            Engine(stages, runner, fuse=fuse).results(Stream("s", _Blanks(2300)))
        ):
            if index in (200, 2200):
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                spent.append([sum(p.cpu_times()[:2]) for p in family])
        rows.append([name, (sum(spent[1]) - sum(spent[0])) / 2, (spent[1][0] - spent[0][0]) / 2])
    print_table(["engine", "CPU ms a frame", "of that in the coordinator"], rows)


def _cpu_ms_a_megapixel(detector: Detector, task_name: str) -> float:
    pictures = [picture for _, picture in pictures_of(TASKS[task_name].labels("test"))][::3]
    for _ in ("compiling", "timed"):
        started = time.process_time()
        for picture in pictures:
            see(picture, detector)
    return (time.process_time() - started) * 1e9 / sum(np.prod(p.size) for p in pictures)


def tasks() -> None:
    """Detection on each task's test pictures, decoding aside."""
    rows = []
    for name, task in TASKS.items():
        model = foveate.load(shipped_model(task))
        detectors = (Detector(model, model.threshold, second_pass=on) for on in (True, False))
        rows.append([name, 1 / model.step, *(_cpu_ms_a_megapixel(d, name) for d in detectors)])
    print_table(["task", "finest scale", "CPU ms a megapixel", "first pass alone"], rows)


def training() -> None:
    """Training on all cores, beside the ResNet-18 given the same steps as the first pass."""
    from benchmarks import resnet_peer

    task = TASKS["satellite_vehicles"]
    started = time.perf_counter()
    model = foveate.train(task.path("train"), overhead=task.overhead)
    seconds = time.perf_counter() - started
    rows = [["Foveate", seconds, _cpu_ms_a_megapixel(Detector(model, model.threshold), task.name)]]
    with resnet_peer.in_place_of_the_cortex():
        started = time.perf_counter()
        peer = resnet_peer.train(task.labels("train"), model, load_recipe("tuned"), seed=0)
        seconds = time.perf_counter() - started
        detector = Detector(peer, peer.threshold, second_pass=False)
        rows.append(["ResNet-18, float32", seconds, _cpu_ms_a_megapixel(detector, task.name)])
    print_table([task.name, "training seconds", "CPU ms a megapixel"], rows)


PARTS = {part.__name__: part for part in (layers, video, engine, tasks, training)}

if __name__ == "__main__":
    begin()
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
