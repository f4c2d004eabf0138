"""Drawn inputs of any size, for the boat model."""

import json
import shutil
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import yaml

from benchmarks.common import WORK
from foveate.deployments.harbour import CLASS, Harbour
from foveate.operators.labels.writing import Mark, Marks, as_coco
from foveate.operators.picture import Bytes
from foveate.operators.sinks.h264 import write_h264

FOLDER = WORK / "loads"
BERTH = 70
BERTHS = 40, 50


@cache
def sea() -> tuple[Bytes, np.ndarray]:
    return Harbour(3, (3840, 2160)).frame(0)


def crowd(count: int) -> Bytes:
    """3,500 x 2,800 pixels of water, with so many boats."""
    pixels, boats = sea()
    x, y = boats[0].reshape(2, 2).mean(axis=0).astype(int) - BERTH // 2
    tiles = np.tile(pixels[5, 5], (np.prod(BERTHS), BERTH, BERTH, 1))
    tiles[:count] = pixels[y : y + BERTH, x : x + BERTH]
    return tiles.reshape(*BERTHS, BERTH, BERTH, 3).swapaxes(1, 2).reshape(BERTHS[0] * BERTH, -1, 3)


def photo(name: str, rgb: Bytes) -> Path:
    FOLDER.mkdir(exist_ok=True)
    cv2.imwrite(str(path := FOLDER / f"{name}.jpg"), rgb[..., ::-1])
    return path


def clip(width: int, height: int, frames: int) -> Path:
    FOLDER.mkdir(exist_ok=True)
    if not (path := FOLDER / f"{width}x{height}x{frames}.mp4").exists():
        harbour = Harbour(3, (width, height))
        write_h264(path, ((n / 30, harbour.frame(n / 30)[0]) for n in range(frames)), 30)
    return path


def labelled(pictures: int) -> Path:
    """Eight boats in each."""
    return Harbour(5, (1000, 520)).save_labelled(FOLDER / f"{pictures}-pictures", range(pictures))


def many_labels(boxes: int) -> Path:
    """A hundred to a picture, which is only a thumbnail."""
    (folder := FOLDER / f"{boxes}-boxes").mkdir(parents=True, exist_ok=True)
    corners = np.random.default_rng(0).uniform(0, 100, (boxes // 100, 100, 2)).round(1)
    pictures = {}
    for number, some in enumerate(corners):
        cv2.imwrite(str(folder / f"{number}.jpg"), sea()[0][:120, :160])
        marks = [Mark(box, CLASS) for box in np.hstack([some, some + 15]).tolist()]
        pictures[number] = Marks(f"{number}.jpg", (160, 120), marks)
    (path := folder / "labels.json").write_text(json.dumps(as_coco(pictures, [CLASS])))
    return path


def fresh_folder() -> Path:
    shutil.rmtree(FOLDER / "fresh", ignore_errors=True)
    return FOLDER / "fresh"


def service(model: Path, source: Path, streams: int, runner: str = "ray") -> Path:
    """A configuration that has not been run yet."""
    for old in FOLDER.glob("*service.*"):
        old.unlink()
    each = {"source": str(source), "model": str(model)}
    named = {f"s{n}": each | {"sinks": [f"service.{n}.jsonl"]} for n in range(streams)}
    settings = {"streams": named, "engine": {"runner": runner}, "http": {"port": 0}}
    (path := FOLDER / "service.yaml").write_text(yaml.safe_dump(settings))
    return path
