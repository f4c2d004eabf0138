"""Tracks, counts and false events on real footage: `python -m benchmarks.tracking [PART...]`"""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import motmetrics
import numpy as np
import yaml

import foveate
from benchmarks.common import TASKS, WORK, begin, print_table, shipped_model
from benchmarks.footage import FIRST_SCORED, PETS, VIDEO, frames_of
from foveate.operators.detections import Floats, iou
from foveate.operators.labels.dataset import LabelledImage, Labels
from foveate.operators.picture import Bytes
from foveate.operators.scoring import evaluate
from foveate.operators.sinks.h264 import write_h264

PETS_SIZE, PETS_RATE = (768, 576), 10
LINES = {
    "west": [[0.35, 0], [0.35, 1]],
    "middle": [[0.5, 0], [0.5, 1]],
    "east": [[0.75, 0], [0.75, 1]],
    "across": [[0, 0.55], [1, 0.55]],
}
SETTLED_FRAMES = 5
"""A labelled path that is back over a line sooner than this only touched it."""
MARGIN = 12
"""Pixels painted out around each labelled person."""


def labels() -> Floats:
    """Rows of frame (from 1), id, left, top, width, height and flag, for the scored frames."""
    rows = np.loadtxt(VIDEO / "pets09_gt.txt", delimiter=",")[:, :7]
    return rows[rows[:, 0] > FIRST_SCORED]


def serve(video: Path, **settings: Any) -> tuple[list[dict[str, Any]], Floats]:
    """The events and the MOT rows that the service makes of a video."""
    with TemporaryDirectory() as folder:
        stream = {"source": str(video), "model": str(shipped_model(TASKS["campus_people"]))}
        stream |= {"sinks": [{"events": "events.jsonl"}, "tracks.txt"], **settings}
        config = {"streams": {"s": stream}, "engine": {"runner": "inline"}, "http": {"port": 0}}
        Path(folder, "service.yaml").write_text(yaml.safe_dump(config))
        assert foveate.run(Path(folder, "service.yaml"))["s"].phase == "finished"
        events, rows = (
            Path(folder, name).read_text().splitlines() for name in ("events.jsonl", "tracks.txt")
        )
    return list(map(json.loads, events)), np.array([row.split(",") for row in rows], float)


def identity() -> None:
    events, found = serve(PETS, lines={name: {"points": ends} for name, ends in LINES.items()})
    truth, accumulator = labels(), motmetrics.MOTAccumulator(auto_id=True)
    for frame in np.unique(truth[:, 0]):
        # As in the 2015 challenge: boxes with flag 0 are left out, and excuse no detection.
        wanted, got = (
            truth[(truth[:, 0] == frame) & (truth[:, 6] == 1)],
            found[found[:, 0] == frame],
        )
        overlap = iou(_corners(wanted)[:, None], _corners(got))
        accumulator.update(wanted[:, 1], got[:, 1], np.where(overlap >= 0.5, 1 - overlap, np.nan))
    names = ["mota", "idf1", "num_switches", "num_misses", "num_false_positives"]
    scores = motmetrics.metrics.create().compute(accumulator, metrics=names, return_dataframe=False)
    print_table(names, [[scores[name] for name in names]])

    crossings = (each for each in events if each["type"] == "cross")
    counted = Counter((e["line"], e["direction"]) for e in crossings if e["frame"] >= FIRST_SCORED)
    rows: list[list[Any]] = []
    for name, ends in LINES.items():
        expected = Counter(_labelled_crossings(truth, np.multiply(ends, PETS_SIZE)))
        rows += [[name, way, expected[way], counted[name, way]] for way in ("in", "out")]
    rows.append(["all", "", sum(row[2] for row in rows), sum(row[3] for row in rows)])
    errors = [[*row, f"{row[3] / row[2] - 1:+.0%}"] for row in rows]
    print_table(["line", "direction", "from the labels", "counted", "error"], errors)


def _corners(rows: Floats) -> Floats:
    return np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])


def _labelled_crossings(truth: Floats, ends: Floats) -> Iterator[str]:
    """From the labels' feet alone, with none of the product's code. The lines span the frame."""
    (x0, y0), (x1, y1) = ends
    for person in np.unique(truth[:, 1]):
        x, y = (truth[truth[:, 1] == person] @ _FOOT).T
        sides = (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0)
        runs = np.split(sides, np.flatnonzero(np.diff(sides)) + 1)
        inner = [run for run in runs[1:-1] if len(run) >= SETTLED_FRAMES]
        for before, after in pairwise([runs[0], *inner, runs[-1]]):
            if before[0] != after[0]:
                yield "in" if after[0] else "out"


_FOOT = np.array([[0, 0], [0, 0], [1, 0], [0, 1], [0.5, 0], [0, 1], [0, 0]])


def false_events() -> None:
    footage = {
        "campus, people painted out": _emptied_campus,
        "car park": lambda: frames_of(VIDEO / "car_detection.mp4"),
        "motorway": lambda: frames_of(VIDEO / "traffic_1080p_short.mp4"),
    }
    rows: list[list[Any]] = []
    for name, frames in footage.items():
        for look, change in {"colour": iter, "grey": _grey}.items():
            path = WORK / f"empty-{name.split(',')[0].replace(' ', '-')}-{look}.mp4"
            if not path.exists():
                write_h264(path, change(frames()), PETS_RATE)
            seconds = foveate.info(path)["seconds"]
            starts = sum(event["type"] == "start" for event in serve(path)[0])
            rows.append([name, look, seconds, starts])
    for look in ("colour", "grey"):
        rows.append(
            ["all", look, *map(sum, zip(*(r[2:] for r in rows if r[1] == look), strict=True))]
        )
    rows = [[*row, round(row[3] * 3600 / row[2])] for row in rows]
    print_table(["footage", "look", "seconds", "false events", "an hour"], rows)
    print("With no event in s seconds, the rate may still be 10,800 / s an hour (95%).\n")


def _emptied_campus() -> Iterator[tuple[float, Bytes]]:
    """The scored frames, with the median of the clip in the place of each labelled person."""
    truth = labels()
    sample = [rgb for _, rgb in islice(frames_of(PETS), 0, None, 25)]
    background = np.median(sample, axis=0).astype(np.uint8)
    for number, (_, rgb) in enumerate(islice(frames_of(PETS), FIRST_SCORED, None)):
        boxes = _corners(truth[truth[:, 0] == FIRST_SCORED + number + 1])
        for x0, y0, x1, y1 in (boxes + np.repeat([-MARGIN, MARGIN], 2)).clip(0).astype(int):
            rgb[y0:y1, x0:x1] = background[y0:y1, x0:x1]
        yield number / PETS_RATE, rgb


def _grey(frames: Iterable[tuple[float, Bytes]]) -> Iterator[tuple[float, Bytes]]:
    for seconds, rgb in frames:
        yield seconds, np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)] * 3)


def reuse() -> None:
    """AP50 on consecutive frames, with and without skipping what has not changed."""
    model, truth, rows = foveate.load(shipped_model(TASKS["campus_people"])), labels(), []
    frames = [truth[truth[:, 0] == number] for number in np.unique(truth[:, 0])]
    images = (LabelledImage(PETS, _corners(each), np.zeros(len(each), int)) for each in frames)
    known = Labels(PETS, model.names, tuple(images))
    for on in (True, False):
        found = [each.detections for each in foveate.results(model, PETS, threshold=0, reuse=on)]
        rows.append([on, evaluate(known, found[FIRST_SCORED:]).ap50])
    print_table(["reuse", "AP50"], rows)


PARTS = {"identity": identity, "reuse": reuse, "false-events": false_events}

if __name__ == "__main__":
    begin()
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
