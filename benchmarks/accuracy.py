"""Accuracy on the few-shot tasks, with one set of defaults.

    python -m benchmarks.accuracy                  # three seeds of the shipped recipe
    python -m benchmarks.accuracy resnet one-pass --seeds 1

Models and figures are kept in build/benchmarks; delete them to measure again. Times by the clock
come from benchmarks.speed, which needs the machine to itself.
"""

import argparse
import json
import time
from dataclasses import replace
from unittest.mock import patch

import cv2
import numpy as np

import foveate
from benchmarks.common import TASKS, WORK, Task, begin, print_table, shipped_model
from benchmarks.variants import VARIANTS, Variant, in_float
from foveate.deployments.evaluation import summarise
from foveate.deployments.pipeline import see
from foveate.operators.cortex import glances
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import Model
from foveate.operators.labels.pixels import pictures_of
from foveate.operators.learning.examplesfile import save_with_examples
from foveate.operators.learning.recipe import load_recipe
from foveate.operators.learning.training import fit
from foveate.operators.picture import Picture
from foveate.operators.scoring import evaluate

COLUMNS = {
    "ap50": "AP50",
    "ap50_95": "AP50:95",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "best_f1": "best F1",
    "giga_operations": "G operations",
    "training_cpu_seconds": "CPU s to train",
}


def score(model: Model, task: Task, second_pass: bool = True, zoom: float = 1) -> dict:
    labels, detector = task.labels("test"), Detector(model, 0, second_pass=second_pass)
    found, pixels, crops = {}, 0, []

    def counted(pyramid, boxes, *arguments, glance=glances.glance):
        crops.append(len(boxes))
        return glance(pyramid, boxes, *arguments)

    with patch.object(glances, "glance", counted):
        for index, picture in pictures_of(labels):
            if zoom != 1:
                method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
                planes = (cv2.resize(p, None, None, zoom, zoom, method) for p in picture.planes)
                picture = Picture(tuple(planes))
            detections = see(picture, detector).detections
            found[index] = replace(detections, boxes=detections.boxes / zoom)
            pixels += np.prod(picture.size)
    area = sum((model.step * 2**octave) ** -2 for octave in range(model.bands))
    operations = pixels * area * model.first.operations
    operations += sum(crops) * model.second.hierarchy.operations * model.second.fovea.crop**2
    figures = summarise(evaluate(labels, [found[i] for i in sorted(found)]), model.threshold)
    return figures | {"giga_operations": operations / 1e9}


def measure_variant(name: str, variant: Variant, task: Task, seed: int) -> dict:
    path = WORK / f"{name if variant.has_own_model else 'tuned'}-{task.name}-{seed}.fov"
    timing = {}
    if not path.exists():
        started = time.process_time()
        training = variant if variant.has_own_model else VARIANTS["tuned"]
        with training.applied():
            trained = fit(
                training.labels(task.labels("train")), training.recipe(), task.overhead, seed
            )
        timing = {"training_cpu_seconds": time.process_time() - started}
        save_with_examples(trained.model, trained.kept, path)
        if seed == 0 and not variant.has_own_model:
            with in_float(trained) as model:
                (WORK / f"float-{task.name}-0.json").write_text(json.dumps(score(model, task)))
    with variant.applied():
        return score(foveate.load(path), task, variant.second_pass, variant.zoom) | timing


def measure_resnet(task: Task, seed: int) -> dict:
    from benchmarks import resnet_peer

    like = foveate.load(shipped_model(task))
    started = time.process_time()
    with resnet_peer.in_place_of_the_cortex():
        model = resnet_peer.train(task.labels("train"), like, load_recipe("tuned"), seed)
        seconds = time.process_time() - started
        return score(model, task, second_pass=False) | {"training_cpu_seconds": seconds}


def measure(name: str, task: Task, seed: int) -> dict:
    path = WORK / f"{name}-{task.name}-{seed}.json"
    if name == "float" and not path.exists():
        (WORK / f"tuned-{task.name}-0.fov").unlink(missing_ok=True)  # Only training has the floats.
        measure_variant("tuned", VARIANTS["tuned"], task, 0)
    elif not path.exists():
        if name == "resnet":
            figures = measure_resnet(task, seed)
        else:
            figures = measure_variant(name, VARIANTS[name], task, seed)
        path.write_text(json.dumps(figures))
    return json.loads(path.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join([*VARIANTS, "float", "resnet"]))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    arguments = parser.parse_args()
    begin()
    tasks = [TASKS[name] for name in arguments.tasks]
    for name in arguments.names or ["tuned"]:
        seeds = range(1 if name == "float" else arguments.seeds)
        figures = np.array(
            [
                [[measure(name, t, seed).get(key, np.nan) for key in COLUMNS] for t in tasks]
                for seed in seeds
            ]
        )
        rows = {task.name: figures[:, index] for index, task in enumerate(tasks)}
        rows["mean of one-class"] = figures[:, [task.one_class for task in tasks]].mean(axis=1)
        print_table(
            [name, *COLUMNS.values(), "AP50 by seed"],
            (
                [title, *row.mean(axis=0), " ".join(f"{value:.3f}" for value in row[:, 0])]
                for title, row in rows.items()
            ),
        )


if __name__ == "__main__":
    main()
