"""Learning after training.

    python -m benchmarks.learning [conditions] [corrections] [live] [--tasks NAME ...]

`live` is timed, and needs the machine to itself.
"""

import argparse
import json
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import yaml

import foveate
from benchmarks.common import DATA, TASKS, WORK, begin, print_table, shipped_model
from foveate.deployments.pipeline import see
from foveate.deployments.teaching.tutor import SAMPLES, Tutor
from foveate.operators.cortex.detector import Detector
from foveate.operators.labels.pixels import pictures_of
from foveate.operators.learning.online.attunement import attuned, with_hebbian_cells
from foveate.operators.learning.online.corrections import Correction
from foveate.operators.learning.online.learner import propose
from foveate.operators.picture import Picture
from foveate.operators.scoring import evaluate

WEATHER = {"dusk": (0.35, 0, 1.2, 4), "haze": (0.3, 140, 0.8, 1.5), "noise": (1, 0, 0, 25)}
"""Contrast, added grey levels, blur in pixels, and the deviation of noise in grey levels."""
MOST_PICTURES = 24
CORRECTIONS = 20
ONE_CLASS = [name for name, task in TASKS.items() if task.one_class]


def weathered(picture: Picture, weather: str, rng: np.random.Generator) -> Picture:
    contrast, lift, blur, noise = WEATHER[weather]
    values = picture.to_rgb() * np.float32(contrast) + lift
    values = cv2.GaussianBlur(values, (0, 0), blur) if blur else values
    values += noise * rng.standard_normal(values.shape, np.float32)
    return Picture.from_array(np.rint(values).clip(0, 255).astype(np.uint8))


class Trial:
    """A task's model with a tutor of its own, driven step by step as a service drives it."""

    def __init__(self, name: str, rows: slice = slice(MOST_PICTURES)) -> None:
        path, self.folder = shipped_model(TASKS[name]), tempfile.TemporaryDirectory()
        self.tutor = Tutor(foveate.load(path), path, Path(self.folder.name, "n"), lambda: None)
        labels = TASKS[name].labels("test")
        self.labels = replace(labels, images=labels.images[rows])
        self.pictures = [picture for _, picture in sorted(pictures_of(self.labels))]

    def score(self, pictures=None, model=None):
        detector = Detector(model or self.tutor.model, 0)
        return evaluate(
            self.labels, [see(p, detector).detections for p in pictures or self.pictures]
        )

    def watch(self, pictures: list[Picture]):
        for index in range(SAMPLES):
            self.tutor.sample(pictures[index * len(pictures) // SAMPLES])
        return self.study()

    def study(self):
        tutor = self.tutor
        tutor.settling = 0
        if due := tutor.assignment(adapts=True):
            for proposal in filter(
                None, propose(tutor.room, due[0], tutor.room.inward(tutor.model))
            ):
                tutor.consider(proposal, due[1])
            tutor.finished(*due)
        return due and due[0]


def kept(measure, name: str):
    path = WORK / f"learning-{measure.__name__}-{name}.json"
    if not path.exists():
        path.write_text(json.dumps(measure(name)))
    return json.loads(path.read_text())


def through_a_day(name: str) -> dict:
    trial, rng = Trial(name), np.random.default_rng(0)
    room, figures = trial.tutor.room, {"start": trial.score().ap50}
    trial.watch(trial.pictures)
    figures["unchanged"] = trial.score().ap50
    black, size = np.zeros((240, 320, 3), np.uint8), (240, 320, 3)
    for kind in range(3):
        for _ in range(100):
            static = rng.integers(256, size=size, dtype=np.uint8)
            trial.tutor.observe(
                [Picture.from_array(black), Picture.from_array(static), trial.pictures[0]][kind]
            )
        trial.study()
    figures["after faults"] = trial.score().ap50
    for weather in WEATHER:
        pictures = [weathered(picture, weather, rng) for picture in trial.pictures]
        given = trial.watch(pictures)
        gains = hebbian = room.base
        if given and given.conditions:
            gains = attuned(room, given.conditions)
            hebbian = attuned(room, given.conditions, with_hebbian_cells(room, given.patches, rng))
        models = [*map(room.outward, (room.base, gains, hebbian)), trial.tutor.model]
        figures[weather] = [trial.score(pictures, model).ap50 for model in models]
    trial.watch(trial.pictures)
    return figures | {"back in daylight": trial.score().ap50}


def conditions(tasks: list[str]) -> None:
    days = [kept(through_a_day, name) for name in tasks or ONE_CLASS]
    calm = ["start", "unchanged", "after faults", "back in daylight"]
    print_table(
        ["AP50", *calm],
        ([n, *map(d.get, calm)] for n, d in zip(tasks or ONE_CLASS, days, strict=True)),
    )
    start, rows = np.mean([day["start"] for day in days]), []
    for weather in WEATHER:
        means = np.mean([day[weather] for day in days], axis=0)
        rows.append(
            [
                weather,
                *means,
                *np.diff(means) / (start - means[0]),
                (means[-1] - means[0]) / (start - means[0]),
            ]
        )
    steps = ["gains and thresholds", "Hebbian", "refit"]
    print_table(
        ["mean AP50", "unadapted", *steps, *(f"share of {s}" for s in steps), "won back"], rows
    )


def corrected(name: str) -> list:
    """The most confident false alarms and the faintest misses of one half, scored on the other."""
    taught, trial = Trial(name, slice(0, None, 2)), Trial(name, slice(1, None, 2))
    model, mistakes = trial.tutor.model, []
    for picture, each in zip(taught.pictures, taught.score().matches, strict=True):
        found = each.detections
        alarms = found.boxes[each.false_alarms & (found.scores >= model.threshold)]
        mistakes += [(picture, box, None) for box in alarms]
        mistakes += [
            (picture, box, model.names[0]) for box in each.image.boxes[each.missed(model.threshold)]
        ]
    figures = []

    def note() -> None:
        scores = trial.score()
        point = scores.overall.at(model.threshold)
        figures.extend([point.misses + point.false_alarms, scores.ap50])

    note()
    chosen = np.random.default_rng(0).permutation(len(mistakes))[:CORRECTIONS]
    for picture, box, label in (mistakes[index] for index in chosen):
        trial.tutor.correct(Correction.cut(picture, model, tuple(box), label), name)
        trial.tutor.refit()
    note()
    trial.study()
    note()
    return [len(chosen), *figures, sum(trial.tutor.refusals().values())]


def corrections(tasks: list[str]) -> None:
    names = tasks or ["aerial_cars", "satellite_vehicles", "thermal_people"]
    steps = [
        f"{what}, {when}" for when in ("before", "refit", "tuned") for what in ("errors", "AP50")
    ]
    print_table(
        ["task", "corrections", *steps, "refusals"], ([n, *kept(corrected, n)] for n in names)
    )


def live(_: list[str]) -> None:
    """A camera faster than the machine, so that whatever the learner takes shows in its rate."""
    with tempfile.TemporaryDirectory() as folder:
        clip = DATA / "video" / "pedestrians_1080p.h264"
        stream = {
            "source": {"replay": str(clip), "speed": 2},
            "model": str(shipped_model(TASKS["campus_people"])),
            "sinks": "out.jsonl",
        }
        config = Path(folder, "live.yaml")
        config.write_text(yaml.safe_dump({"streams": {"s": stream}, "http": {"port": 0}}))
        with foveate.serve(config) as service:
            monitor, tutor = service.monitors["s"], service.tutor("s")

            def until(condition) -> float:
                started = time.monotonic()
                while not condition():
                    assert time.monotonic() < started + 40, tutor.refusals()
                    time.sleep(0.02)
                return time.monotonic() - started

            def rate(seconds: float = 12) -> float:
                count = monitor.count
                time.sleep(seconds)
                return (monitor.count - count) / seconds

            until(lambda: monitor.count > 30)
            alone, delays = rate(), []
            for _ in range(3):
                frame = service.engine.glimpse("s", 5)
                found = see(frame.picture, Detector(tutor.model, 0)).detections
                before, box = str(tutor.model.version), found.boxes[found.scores < 0.3][0]
                service.correct("s", tuple(box), found.names[0], frame=frame.picture)
                delays.append(until(lambda old=before: monitor.since(0)[0][-1].model != old))
            until(lambda: service.faculty.studying)
            beside = rate(24)
    print_table(
        ["seconds to take hold", "frames a second", "while tuning", "share"],
        [[" ".join(f"{d:.1f}" for d in delays), alone, beside, beside / alone]],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (conditions, corrections, live)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=[])
    arguments = parser.parse_args()
    begin()
    for part in arguments.parts:
        parts[part](arguments.tasks)
