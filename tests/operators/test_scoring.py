import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from foveate.operators.detections import Detections
from foveate.operators.labels.dataset import LabelledImage, Labels
from foveate.operators.scoring import evaluate

NAMES = ("bus", "car", "van")


def image(boxes, classes=None, **more):
    classes = np.zeros(len(boxes), int) if classes is None else np.array(classes, int)
    return LabelledImage(Path("a.png"), np.reshape(boxes, (-1, 4)).astype(float), classes, **more)


def found(boxes, scores, classes=None, names=NAMES):
    classes = np.zeros(len(boxes), int) if classes is None else np.array(classes, int)
    return Detections(np.reshape(boxes, (-1, 4)).astype(float), np.array(scores), classes, names)


def score(images, detections):
    return evaluate(Labels(Path("labels"), NAMES, tuple(images)), detections)


def random_boxes(rng, count, largest):
    corners = rng.integers(0, 60, (count, 2))
    return np.hstack([corners, corners + rng.integers(6, largest, (count, 2))]).astype(float)


def random_scene(rng):
    """Whole pixels and rounded scores, so that overlaps and scores often tie."""
    boxes, crowds = random_boxes(rng, rng.choice([0, 8, 150]), 16), random_boxes(rng, 3, 50)
    classes = rng.integers(0, 3, len(boxes))
    owners = tuple(rng.choice(NAMES, 3).tolist())
    seen = rng.integers(0, max(len(boxes), 1), 2 * len(boxes))
    guesses = np.vstack([boxes[seen], random_boxes(rng, 20, 16)])
    guesses += rng.integers(-1, 2, guesses.shape)
    guessed = np.append(classes[seen], rng.integers(0, 3, 20))
    return (
        image(boxes, classes, ignored=crowds, ignored_names=owners),
        found(guesses, rng.random(len(guesses)).round(2), guessed),
    )


def coco_precisions(images, detections):
    def row(number, box, category, **more):
        bbox = [*box[:2], *(box[2:] - box[:2])]
        return {"image_id": number, "category_id": int(category), "bbox": bbox, "area": 1, **more}

    rows, results = [], []
    for number, (truth, guess) in enumerate(zip(images, detections, strict=True)):
        for box, category in zip(truth.boxes, truth.classes, strict=True):
            rows.append(row(number, box, category, iscrowd=0, id=len(rows) + 1))
        for box, name in zip(truth.ignored, truth.ignored_names, strict=True):
            rows.append(row(number, box, NAMES.index(name), iscrowd=1, id=len(rows) + 1))
        for box, category, value in zip(guess.boxes, guess.classes, guess.scores, strict=True):
            results.append(row(number, box, category, score=value))
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": number} for number in range(len(images))],
        "categories": [{"id": number} for number in range(len(NAMES))],
        "annotations": rows,
    }
    coco.createIndex()
    judge = COCOeval(coco, coco.loadRes(results), "bbox")
    judge.params.maxDets, judge.params.areaRng = [10**6], [[0, 1e10]]
    judge.evaluate()
    judge.accumulate()
    return judge.eval["precision"][..., 0, 0]


@pytest.mark.parametrize("seed", range(8))
def test_average_precision_equals_pycocotools(seed):
    rng = np.random.default_rng(seed)
    images, detections = zip(*(random_scene(rng) for _ in range(5)), strict=True)
    expected, result = coco_precisions(images, detections), score(images, detections)
    for index, name in enumerate(NAMES):
        assert result.classes[name].ap50 == pytest.approx(expected[0, :, index].mean(), abs=1e-12)
        assert result.classes[name].ap50_95 == pytest.approx(expected[..., index].mean(), abs=1e-12)
    assert result.ap50 == pytest.approx(expected[0].mean(), abs=1e-12)
    assert result.ap50_95 == pytest.approx(expected.mean(), abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_no_threshold_beats_the_best(seed):
    rng = np.random.default_rng(seed)
    overall = score(*zip(*(random_scene(rng) for _ in range(5)), strict=True)).overall
    assert overall.best().f1 == max(overall.at(value).f1 for value in set(overall.scores))


def test_hits_duplicates_strays_and_misses_are_told_apart():
    truth = image([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]])
    boxes = [[0, 0, 10, 10], [1, 0, 10, 10], [70, 0, 80, 10], [20, 0, 30, 10]]
    result = score([truth], [found(boxes, [0.8, 0.9, 0.5, 0.2])])
    (matches,) = result.matches
    assert matches.hits.tolist() == [False, True, False, True]
    assert matches.false_alarms.tolist() == [True, False, True, False]
    assert matches.unlabelled().tolist() == [False, False, True, False]
    assert matches.missed(0.5).tolist() == [False, True, True]
    point = result.overall.at(0.5)
    assert (point.precision, point.recall, point.f1) == pytest.approx((1 / 3, 1 / 3, 1 / 3))


def test_classes_are_matched_by_name():
    box = [0, 0, 10, 10]
    result = score([image([box], [1])], [found([box, box], [0.9, 0.8], [1, 0], ("car", "ship"))])
    assert (result.classes["car"].ap50, result.classes["ship"].ap50, result.ap50) == (1, None, 1)
    assert result.overall.at(0).false_alarms == 1


def test_ignored_regions_and_unknown_ground_cause_no_false_alarms():
    known = np.ones((20, 100), bool)
    known[:, 60:] = False
    truth = image([], ignored=np.array([[0.0, 0, 30, 20]]), known=known)
    boxes = [[5, 5, 15, 15], [40, 5, 50, 15], [95, 5, 115, 15]]
    (matches,) = score([truth], [found(boxes, [0.9] * 3)]).matches
    assert matches.false_alarms.tolist() == [False, True, False]


def test_finding_nothing_scores_zero():
    result = score([image([[0, 0, 5, 5]])], [Detections.empty(NAMES)])
    assert (result.ap50, result.ap50_95, result.overall.best().f1) == (0, 0, 0)


def test_ten_thousand_objects_are_all_scored_without_a_table_of_all_pairs():
    corners = np.mgrid[:100, :100].reshape(2, -1).T * 12
    boxes = np.hstack([corners, corners + 10])
    tracemalloc.start()
    result = score([image(boxes)], [found(boxes, np.linspace(0.1, 1, len(boxes)))])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.overall.at(0).hits == len(boxes)
    assert peak < len(boxes) ** 2 / 2
