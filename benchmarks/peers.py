"""From a file to detections, beside OpenVINO, ONNX Runtime and a ResNet-18, on all cores.

python -m benchmarks.peers [clips] [raster] [photo]
"""

import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np

import foveate
from benchmarks import graphs, large_scenes
from benchmarks.common import (
    TASKS,
    WORK,
    begin,
    command_seconds,
    print_table,
    rate_of,
    shipped_model,
)
from benchmarks.footage import FIRST_SCORED, PETS, VIDEO, frames_of
from foveate.deployments.pipeline import detection_stream
from foveate.deployments.placement import Placement
from foveate.operators.cortex.detector import Detector
from foveate.operators.sinks.h264 import write_h264
from foveate.operators.sources import open_inputs
from foveate.stream.protocols import admitted

TRAFFIC = VIDEO / "traffic_1080p_vp9.mp4"
FRAMES = 240
RASTER_SIDE = 40_000
MODES, DECODERS = ("latency", "throughput"), ("SLICE", "AUTO")


def made(name: str, frames) -> Path:
    if not (path := WORK / f"{name}.mp4").exists():
        write_h264(path, ((n / 30, rgb) for n, rgb in enumerate(islice(frames, FRAMES))), 30)
    return path


def campus(noise: float):
    """PETS09, enlarged to fill 1080p."""
    for _, rgb in islice(frames_of(PETS), FIRST_SCORED, None):
        large = cv2.resize(rgb[72:504], (1920, 1080))
        grain = cv2.randn(np.empty((1080, 1920 * 3), np.int8), 0, noise).reshape(large.shape)
        yield cv2.add(large, grain, dtype=cv2.CV_8U)


def panning():
    for number, (_, rgb) in enumerate(frames_of(VIDEO / "pedestrians_1080p.h264")):
        yield np.roll(rgb, 5 * number, axis=1)


def peer(graph: Path, source: Path, *way: str) -> tuple[float, float]:
    """Its own figure of frames a second, and the seconds of its whole process."""
    script = Path(__file__).with_name("peer_script.py")
    started, command = (
        time.perf_counter(),
        [sys.executable, script, graph, source, WORK / "peer.jsonl", *way],
    )
    rate = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=200).stdout)
    return rate, time.perf_counter() - started


def exported(model) -> Path:
    graph = graphs.layers_alone(model.first.layers, (1, "height", "width", 4))
    (WORK / "peer.onnx").write_bytes(graphs.described(graph, model).SerializeToString())
    return WORK / "peer.onnx"


def stream_of(model, source: Path, name: str = "s", **choices):
    detector = Detector(model, model.threshold, **choices)
    return detection_stream(name, open_inputs([source], detector.tiling()), detector)


def changed_share(model, source: Path) -> float:
    """Of the blocks of each frame, with all of a frame that is looked at afresh."""
    (part,) = stream_of(model, source).source.parts(0)
    changes = (admitted(part, frame, "").changes for frame in part.read(0))
    return float(np.mean([(each.distances == 0).mean() if each else 1 for each in changes]))


def clips() -> None:
    cars, people = (
        foveate.load(shipped_model(TASKS[name])) for name in ("drone_1080p", "campus_people")
    )
    larger = replace(
        people,
        step=people.step * 2.5,
        sizes=people.sizes * 2.5,
        version=people.version._replace(number=1),
    )
    trials = {
        "campus, fixed": (larger, made("campus", campus(0))),
        "campus, noise of 5": (larger, made("noisy", campus(5))),
        "street, busy": (people, VIDEO / "pedestrians_1080p.h264"),
        "traffic, busy": (cars, TRAFFIC),
        "street, panned": (people, made("panned", panning())),
    }
    ours, rows = {name: [] for name in trials}, []
    for fuse in None, False:
        with Placement("ray", fuse=fuse).engine() as engine:
            list(islice(engine.results(stream_of(cars, TRAFFIC)), 40))
            for name, trial in trials.items():
                ours[name].append(rate_of(engine.results(stream_of(*trial))))
    for name, (model, clip) in trials.items():
        graph = exported(model)
        vino = max(peer(graph, clip, *way)[0] for way in product(MODES, DECODERS))
        runtime = peer(graph, clip, "onnxruntime")[0]
        graph.write_bytes(graphs.resnet(model).SerializeToString())
        resnet = peer(graph, clip, "throughput")[0]
        ratios = [ours[name][0] / each for each in (vino, resnet)]
        rows.append([name, changed_share(model, clip), *ours[name], vino, runtime, resnet, *ratios])
    contenders = ["Foveate", "an actor a layer", "OpenVINO", "ONNX Runtime", "ResNet-18"]
    print_table(["frames a second", "changed", *contenders, "/ OpenVINO", "/ ResNet-18"], rows)


def raster() -> None:
    """Whole commands."""
    path, scene = large_scenes.boat_model("tuned"), large_scenes.scene(RASTER_SIDE, "tiled")
    detect = "detect", path, scene, "-o", WORK / "ours.geojson"
    seconds = {
        "Foveate inline, its default for this size": command_seconds(*detect),
        "Foveate through Ray": command_seconds(*detect, "--engine", "ray"),
        "OpenVINO": min(peer(exported(foveate.load(path)), scene, mode)[1] for mode in MODES),
    }
    rows = ([name, each, *large_scenes.rates(RASTER_SIDE, each)] for name, each in seconds.items())
    print_table([f"{RASTER_SIDE} x {RASTER_SIDE}", "seconds", "megapixels/s", "km²/s"], rows)


def photo() -> None:
    path, picture = (
        shipped_model(TASKS["drone_1080p"]),
        TASKS["drone_1080p"].labels("test").images[0].path,
    )
    graph, repeats = exported(foveate.load(path)), range(5)
    seconds = {
        "foveate detect": [command_seconds("detect", path, picture) for _ in repeats],
        "OpenVINO script": [peer(graph, picture, "latency")[1] for _ in repeats],
        "foveate --help": [command_seconds("--help") for _ in repeats],
    }
    print_table(
        ["one 1080p photo", "seconds"], ([name, np.median(s)] for name, s in seconds.items())
    )


PARTS = {part.__name__: part for part in (clips, raster, photo)}

if __name__ == "__main__":
    begin()
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
