"""UIUC cars, by its authors' rules: recall where it equals precision."""

import json
import re
import time

import cv2
import numpy as np

import foveate
from benchmarks.common import DATA, WORK, plot, print_table
from foveate.deployments.pipeline import see
from foveate.operators.cortex.blobs import suppress
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.pyramid import Pyramid
from foveate.operators.detections import Detections, centres, extents
from foveate.operators.picture import Picture

FOLDER = DATA / "uiuc"
SETS = {"single": "trueLocations.txt", "multi": "trueLocations_Scale.txt"}
TILED_PICTURES = 12


def mosaics():
    """The training crops laid out as scenes: each car among backgrounds, which are used again."""
    rng, folder = np.random.default_rng(0), WORK / "uiuc"
    cars, ground = (
        [cv2.imread(p, 0) for p in sorted((FOLDER / "train" / kind).glob("*.png"))]
        for kind in ("pos", "neg")
    )
    folder.mkdir(exist_ok=True)
    images, annotations = [], []
    for number, some in enumerate(np.split(rng.permutation(len(cars)), 55)):
        tiles = [
            [ground[index] for index in row] for row in rng.integers(len(ground), size=(11, 5))
        ]
        for place, car in enumerate(some):
            row, column = 1 + place // 2 * 2, 1 + place % 2 * 2
            tiles[row][column] = cars[car]
            box = [100 * column, 40 * row, 100, 40]
            annotations.append({"id": int(car), "image_id": number, "category_id": 1, "bbox": box})
        cv2.imwrite(folder / f"{number}.png", np.block(tiles))
        images.append({"id": number, "file_name": f"{number}.png"})
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "car"}]}
    (folder / "train.json").write_text(json.dumps(coco))
    return folder / "train.json"


def model_of(recipe: str):
    if not (path := WORK / f"{recipe}-uiuc.fov").exists():
        foveate.train(mosaics(), path, recipe=recipe)
    return foveate.load(path)


def scenes(name: str):
    """Each picture with its cars' (x, y, width)."""
    for line in filter(str.strip, (FOLDER / SETS[name]).read_text().splitlines()):
        cars = [[*map(int, each.split(",")), 100][:3] for each in re.findall(r"\((.*?)\)", line)]
        picture = Picture.from_array(
            cv2.imread(FOLDER / f"test_{name}" / f"test-{line.split(':')[0]}.png", 0)
        )
        yield picture, np.array([(left + w // 2, top + w // 5, w) for top, left, w in cars])


def curve(found: list[Detections], truths: list[np.ndarray], by_width: bool):
    """Recall and precision, as the threshold falls."""
    verdicts = []
    for detections, cars in zip(found, truths, strict=True):
        free = np.ones(len(cars), bool)
        for box, score in zip(detections.boxes, detections.scores, strict=True):
            errors = ([*centres(box), extents(box)[0]] - cars) / (cars[:, 2:] * (0.25, 0.1, 0.25))
            hits = np.flatnonzero(free & ((errors[:, : 2 + by_width] ** 2).sum(axis=1) <= 1))
            free[hits[:1]] = False
            verdicts.append((score, len(hits) > 0))
    hits = np.cumsum([hit for _, hit in sorted(verdicts, key=lambda verdict: -verdict[0])])
    return hits / sum(map(len, truths)), hits / np.arange(1, len(hits) + 1)


def at_equal_error(recall: np.ndarray, precision: np.ndarray) -> float:
    return float(np.minimum(recall, precision).max())


def cars() -> None:
    rows = []
    with plot("uiuc") as (axes,):
        for recipe in ("local-hmax", "tuned"):
            detector, row = Detector(model_of(recipe), 0), [recipe]
            for name in SETS:
                pictures, truths = zip(*scenes(name), strict=True)
                recall, precision = curve(
                    [see(p, detector).detections for p in pictures], truths, name == "multi"
                )
                axes.plot(1 - precision, recall, label=f"{recipe}, {name}")
                row.append(at_equal_error(recall, precision))
            rows.append(row)
        axes.set(xlabel="1 - precision", ylabel="recall", xlim=(0, 0.5))
        axes.legend()
    print_table(["recall at equal error", "single scale", "several scales"], rows)


def tiling() -> None:
    """The second pass on the first's crops, and on every window of five sizes, each cut anew."""
    model = model_of("local-hmax")
    pictures, truths = zip(*list(scenes("multi"))[:: 108 // TILED_PICTURES], strict=True)

    def exhaustive(picture: Picture) -> Detections:
        boxes = np.array(
            [
                (x, y, x + width, y + 0.4 * width)
                for width in 100 * 1.2 ** np.arange(5)
                for x in np.arange(-0.1 * width, picture.size[0] - 0.9 * width, width / 5)
                for y in np.arange(0, picture.size[1] - 0.4 * width, width / 10)
            ]
        )
        scores = model.second.readout(model.second.c2(Pyramid.build(picture, 3), [], boxes))[:, 0]
        return suppress(Detections(boxes, scores, np.zeros(len(boxes), np.int64), model.names))

    rows, ways = (
        [],
        {"two passes": lambda p: see(p, Detector(model, 0)).detections, "exhaustive": exhaustive},
    )
    ways["two passes"](pictures[0])
    for name, way in ways.items():
        started = time.process_time()
        found = list(map(way, pictures))
        seconds = (time.process_time() - started) / len(pictures)
        rows.append([name, seconds, at_equal_error(*curve(found, truths, by_width=True))])
    print_table(["local-hmax", "CPU seconds a picture", "recall at equal error"], rows)
    with plot("tiling") as (axes,):
        for name, seconds, recall in rows:
            axes.semilogx(seconds, recall, "o", label=name)
        axes.set(xlabel="CPU seconds a picture", ylabel="recall at equal error", ylim=(0, 1))
        axes.legend()
