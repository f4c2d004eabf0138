"""Damaged files are read or refused in one line. Nothing else may come of them."""

import faulthandler
import json
import random
import re
import resource
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from foveate.deployments.service.config import Config
from foveate.deployments.sieve.experiment import Experiment
from foveate.operators.labels import read_labels
from foveate.operators.learning import recipe
from foveate.stream import InputError

ROUNDS, SECONDS, BYTES = 300, 120, 2 << 30
TOKENS = [
    "",
    "-1",
    "1e999",
    "NaN",
    "null",
    "9" * 30,
    "[]",
    "{}",
    '""',
    '"x"',
    "true",
    "\0",
    "é",
    "\n",
    "0",
]
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 48}],
    "annotations": [
        {"id": 1, "image_id": 1, "category_id": 1, "bbox": [4, 5, 20, 21], "iscrowd": 0}
    ],
    "categories": [{"id": 1, "name": "car"}],
}
SHAPE = {"label": "car", "shape_type": "rectangle", "points": [[4, 5], [24, 26]]}
CORNERS = "<xmin>4</xmin><ymin>5</ymin><xmax>24</xmax><ymax>26</ymax>"
POINTS = "<pt><x>4</x><y>5</y></pt><pt><x>24</x><y>5</y></pt><pt><x>24</x><y>26</y></pt>"
OBJECT = "<annotation><filename>a.png</filename><object><name>car</name>{}</object></annotation>"
SERVICE = """
streams:
  gate:
    source: {replay: a.mp4, fps: 5}
    model: m.fov
    zones: {porch: {polygon: [[0, 0], [1, 0], [1, 1]], dwell: 2}}
    sinks: [a.jsonl, {mqtt: "mqtt://broker.example"}]
http: {port: 0}
"""
SAMPLES = {
    "coco.json": (read_labels, json.dumps(COCO)),
    "labelme.json": (read_labels, json.dumps({"imagePath": "a.png", "shapes": [SHAPE]})),
    "voc.xml": (read_labels, OBJECT.format(f"<bndbox>{CORNERS}</bndbox>")),
    "labelme.xml": (read_labels, OBJECT.format(f"<polygon>{POINTS}</polygon>")),
    "cvat.xml": (
        read_labels,
        '<annotations><image name="a.png" width="64" height="48">'
        '<box label="car" xtl="4" ytl="5" xbr="24" ybr="26" rotation="0"/></image></annotations>',
    ),
    "table.csv": (read_labels, "file,xmin,ymin,xmax,ymax,label\na.png,4,5,24,26,car\n"),
    "yolo/a.txt": (read_labels, "0 0.3 0.4 0.2 0.2\n0 0.6 0.6 0.1 0.2\n"),
    "dota/a.txt": (read_labels, "4 5 24 5 24 26 4 26 car 0\n"),
    "service.yaml": (Config.read, SERVICE),
    "sieve.yaml": (
        Experiment.read,
        "corpus: c\npositive: {objects: a, train: 1, test: 1}\nnegative: {train: 1, test: 1}",
    ),
    "recipe.yaml": (
        recipe.load_recipe,
        (Path(recipe.__file__).parent / "recipes/pann.yaml").read_text(),
    ),
}


@pytest.fixture
def capped():
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + BYTES, limits[1]))
    faulthandler.dump_traceback_later(SECONDS, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()
    resource.setrlimit(resource.RLIMIT_AS, limits)


def damaged(text, rng):
    pieces = re.findall(r'"[^"]*"|\[[^][{}]*\]|[\w.]+|.|\n', text)
    for _ in range(rng.randint(1, 2)):
        pieces[rng.randrange(len(pieces))] = rng.choice([*TOKENS, rng.choice(pieces)])
    return "".join(pieces[: len(pieces) if rng.random() < 0.9 else rng.randrange(len(pieces))])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path, capped):
    (read, text), path, rng = SAMPLES[name], tmp_path / name, random.Random(name)
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(path.with_name("a.png"), np.zeros((48, 64), np.uint8))
    path.write_text(text)
    read(path)
    refusals = []
    for _ in range(ROUNDS):
        path.write_text(damaged(text, rng))
        try:
            read(path)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > ROUNDS / 10
    assert [each for each in refusals if "\n" in each] == []
