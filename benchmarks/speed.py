"""Speed, each figure beside its peer in the same run. Give it the machine to itself.

python -m benchmarks.speed [layers] [avx2] [video] [engine] [tasks] [training]
"""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
import psutil

import foveate
from benchmarks.common import (
    DATA,
    TASKS,
    WORK,
    begin,
    median_milliseconds,
    one_core,
    print_table,
    rate_of,
    shipped_model,
)
from foveate.deployments.pipeline import see
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import run_layers
from foveate.operators.cortex.stages import STAGES
from foveate.operators.kernels.retina import equalise
from foveate.operators.labels.pixels import pictures_of
from foveate.operators.learning.recipe import load_recipe
from foveate.operators.picture import Picture
from foveate.operators.sources.pictures import read_frames
from foveate.stream import Engine, InlineRunner, RayRunner, Stream

VIDEO = DATA / "video" / "traffic_1080p_vp9.mp4"
AVX2_ALONE = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2",
}


def layers() -> None:
    """V1 to the readout on every pixel of a 1080p frame, on one core."""
    from benchmarks.graphs import layers_alone
    from benchmarks.peer_script import openvino_core

    model = foveate.load(shipped_model(TASKS["drone_1080p"]))
    picture = Picture.from_array(next(read_frames(VIDEO, [0])).to_rgb())
    retina = equalise(np.array(picture.planes)[:, None])
    buffers = [cache(np.empty) for _ in model.first.layers]

    def ours():
        maps = retina
        for layer, allocate in zip(model.first.layers, buffers, strict=True):
            maps = run_layers((layer,), maps, allocate)
        return maps

    def openvino(layers):
        core, settings = openvino_core(), {"INFERENCE_NUM_THREADS": 1}
        graph = core.read_model(layers_alone(layers, retina.shape).SerializeToString())
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        return lambda: request.infer(retina, share_inputs=True, share_outputs=True)[0]

    with one_core():
        plain = [replace(layer, response="linear") for layer in model.first.layers]
        contenders = {
            "Foveate": ours,
            "OpenVINO int8, the same layers": openvino(model.first.layers),
            "OpenVINO int8, leaving out the norms": openvino(plain),
        }
        errors = {name: float(np.abs(run() - ours()).mean()) for name, run in contenders.items()}
        times = median_milliseconds(contenders)
    print(f"{model.first.operations * 1920 * 1080 / 1e9:.1f} G operations")
    print_table(
        ["layers", "ms", "times ours", "mean difference from ours"],
        ([name, ms, ms / times["Foveate"], errors[name]] for name, ms in times.items()),
    )


def avx2() -> None:
    """The layers, and 1080p from end to end, with Numba, oneDNN and OpenCV held to AVX2."""
    command = [sys.executable, "-m", "benchmarks.speed", "layers", "video"]
    subprocess.run(command, env=os.environ | AVX2_ALONE, check=True)


def video() -> None:
    """From a 1080p file to JSON lines on all cores, and the same at the frame's own resolution."""
    path, rows = shipped_model(TASKS["drone_1080p"]), []
    for engine in ("inline", "ray"):
        output = WORK / f"{engine}.jsonl"
        command = [sys.executable, "-m", "foveate", "detect", path, VIDEO, "-o", output]
        started = time.perf_counter()
        subprocess.run([*command, "--engine", engine], check=True, capture_output=True)
        whole = time.perf_counter() - started
        rate = rate_of(foveate.results(path, VIDEO, engine=engine))
        rows.append([engine, len(output.read_text().splitlines()), whole, rate])
    print_table(["engine", "lines", "seconds, whole command", "frames a second, started"], rows)
    same = (WORK / "ray.jsonl").read_bytes() == (WORK / "inline.jsonl").read_bytes()
    print(f"The two outputs are {'identical' if same else 'DIFFERENT'}.\n")

    model = replace(foveate.load(path), step=1.0, bands=3)
    two = rate_of(islice(foveate.results(model, VIDEO, engine="ray", reuse=False, fuse=False), 150))
    with one_core():
        one = rate_of(islice(foveate.results(model, VIDEO, engine="inline", reuse=False), 80))
    header = [
        "full resolution, every pixel",
        "Ray, an actor a layer",
        "inline on one core",
        "ratio",
    ]
    print_table(header, [["frames a second", two, one, two / one]])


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


def _family_seconds() -> list[float]:
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return [sum(process.cpu_times()[:2]) for process in family]


def _chained_references(frames: int = 500) -> float:
    """The same frames and outputs, passed from actor to actor as Ray's manual would have it."""
    with RayRunner():
        import ray

        @ray.remote(num_cpus=0)
        class Stage:
            def run(self, item, shape):
                return np.zeros(shape, np.uint8)

        actors, waiting = [Stage.remote() for _ in range(len(STAGES) + 1)], []
        shapes = [(1620, 1920), *[(540, 960, 4)] * (len(STAGES) - 1), 1]
        for index in range(frames + 100):
            if index == 100:
                before = sum(_family_seconds())
            item = None
            for actor, shape in zip(actors, shapes, strict=True):
                item = actor.run.remote(item, shape)
            waiting.append(item)
            if len(waiting) > 8:
                ray.get(waiting.pop(0))
        return 1000 * (sum(_family_seconds()) - before) / frames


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
            Engine(stages, runner, fuse=fuse).results(Stream("s", _Blanks(1200)))
        ):
            if index in (100, 1100):
                spent.append(_family_seconds())
        rows.append([name, (sum(spent[1]) - sum(spent[0])), (spent[1][0] - spent[0][0])])
    rows.append(["Ray, chained object references", _chained_references(), ""])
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


PARTS = {part.__name__: part for part in (layers, avx2, video, engine, tasks, training)}

if __name__ == "__main__":
    begin()
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
