"""The demo: footage with known answers, and what the pipeline makes of it."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

from foveate.deployments.harbour import CLASS, Harbour
from foveate.deployments.pipeline import detection_stream
from foveate.deployments.placement import make_runner
from foveate.operators.atomic import write_whole, writing
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.stages import STAGES
from foveate.operators.labels.dataset import LabelledImage, Labels
from foveate.operators.picture import Bytes
from foveate.operators.scoring import evaluate
from foveate.operators.sinks import open_sink
from foveate.operators.sinks.h264 import write_h264
from foveate.operators.sources import open_inputs
from foveate.stream import Engine, Tally

TRAINING_FRAMES = 3
RATE = 30


@dataclass(frozen=True)
class Footage:
    labels: Path
    clip: Path
    answers: Labels
    model: Path
    annotated: Path


@dataclass(frozen=True)
class Outcome:
    boats: int
    ap50: float
    precision: float
    recall: float
    rate: float
    """Frames a second, from the first result to the last."""


def draw(folder: Path, frames: int, progress: Callable[[float], object]) -> Footage:
    """Labelled stills of one harbour, and a clip of another."""
    clip, harbour, answers = folder / "harbour.mp4", Harbour(seed=1), []

    def film() -> Iterator[tuple[float, Bytes]]:
        for number in range(frames):
            pixels, boxes = harbour.frame(number / RATE)
            answers.append(LabelledImage(clip, boxes, np.zeros(len(boxes), np.int64), frame=number))
            progress(1 / frames)
            yield number / RATE, pixels

    with writing(folder):
        labels = Harbour(seed=0).save_labelled(folder / "train", range(0, 2 * TRAINING_FRAMES, 2))
        write_h264(clip, film(), RATE)
    known = Labels(clip, (CLASS,), tuple(answers))
    return Footage(labels, clip, known, folder / "boats.fov", folder / "annotated.mp4")


def configure(footage: Footage) -> Path:
    """A service that replays the clip as a camera, with a zone and a counting line."""
    harbour = {
        "source": {"replay": footage.clip.name},
        "model": footage.model.name,
        "zones": {"anchorage": {"polygon": [[0.05, 0.1], [0.4, 0.1], [0.4, 0.6], [0.05, 0.6]]}},
        "lines": {"channel": {"points": [[0.64, 0.05], [0.64, 0.95]]}},
        "sinks": ["boats.jsonl"],
    }
    path = footage.model.with_name("harbour.yaml")
    write_whole(path, yaml.safe_dump({"streams": {"harbour": harbour}}).encode())
    return path


def stream(
    model: Model, footage: Footage, progress: Callable[[Tally, int | None], object]
) -> Outcome:
    """Send the clip through the Ray pipeline, score what it finds, and draw that on the clip."""
    detector = Detector(model, threshold=0)
    source = open_inputs([footage.clip], detector.tiling())
    results, arrivals = [], []
    for result in Engine(STAGES, make_runner("ray")).results(
        detection_stream("demo", source, detector)
    ):
        results.append(result)
        arrivals.append(time.monotonic())
        progress(Tally(delivered=len(results)), len(footage.answers.images))

    video = open_sink(footage.annotated, source)
    video.open(None)
    for result in results:
        found = result.detections
        video.write(replace(result, detections=found[found.scores >= model.threshold]))
    video.commit()
    video.finish()

    ranking = evaluate(footage.answers, [result.detections for result in results]).overall
    point, rate = ranking.at(model.threshold), (len(arrivals) - 1) / (arrivals[-1] - arrivals[0])
    return Outcome(ranking.objects, ranking.ap50 or 0.0, point.precision, point.recall, rate)
