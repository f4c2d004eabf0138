"""From labelled examples to the papers' passes."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.classic.areas import V1, Scales
from foveate.operators.cortex.classic.classifiers import Svm
from foveate.operators.cortex.classic.crops import GlobalPass
from foveate.operators.cortex.classic.windows import Windows
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.settling import crop_features
from foveate.operators.cortex.stages import attend, retina, v1, v2
from foveate.operators.detections import boxes_around, centres, extents, in_any, iou, sizes
from foveate.operators.learning.classic.areas import make_v1, make_v2
from foveate.operators.learning.classic.plans import GlobalPlan, Precision, WindowsPlan
from foveate.operators.learning.classic.readouts import BACKGROUND, fit_readout
from foveate.operators.learning.examples import Example
from foveate.operators.picture import Bytes, Picture

IMPRINTED_OBJECTS = 200
CONTEXT = 1.3
WINDOWS_OF_A_KIND = 8000
"""Of objects, of background at random, and of the background that is hardest."""
MOST_PIXELS = 12e6
"""Of the finest band, over the examples and their mirror images."""
FRINGE = 0.3
"""Beyond the core of an object, so much of it is taught neither way."""
STRETCH_VIEWS = 6
CROPS = 4000
HIT, MISS = 0.4, 0.25

_UNFITTED = Svm(np.zeros((0, 0)), np.zeros(0))


def object_lumas(examples: list[Example], size: float, rng: np.random.Generator) -> list[Bytes]:
    """Some of the objects that are not held back, brought to `size`, with a little round them."""
    places = [(e, box) for e in examples for box in e.labels.boxes if not e.is_held(centres(box))]
    lumas = []
    for example, box in (places[i] for i in rng.permutation(len(places))[:IMPRINTED_OBJECTS]):
        wider = boxes_around(centres(box), extents(box) * CONTEXT).clip(0, example.picture.size * 2)
        width, height = (
            np.maximum(extents(wider) / sizes(box) * size, 24).round().astype(int).tolist()
        )
        steps = extents(wider)[None] / (width, height)
        lumas.append(example.pyramid.cut(wider[None, :2], steps, (height, width), 1)[0, 0])
    return lumas


def c1_of(area: V1, lumas: list[Bytes]) -> list[Scales]:
    return [area(area.see(luma)) for luma in lumas]


def start_windows(
    plan: WindowsPlan,
    examples: list[Example],
    step: float,
    precision: Precision,
    rng: np.random.Generator,
) -> Windows:
    """A first pass with its prototypes, but no classifier yet."""
    boxes = np.concatenate([example.labels.boxes for example in examples]) / step
    shapes, lumas = extents(boxes), object_lumas(examples, float(np.median(sizes(boxes))), rng)
    area1 = make_v1(plan.v1, lumas, precision, rng)
    sides = np.percentile(shapes, plan.percentiles, axis=0) * plan.window_scale / plan.step
    odd = ((sides // 2 * 2 + 1).astype(int)).tolist()
    return Windows(
        area1,
        make_v2(plan.v2, c1_of(area1, lumas), rng),
        _UNFITTED,
        plan.step,
        tuple(dict.fromkeys(map(tuple, odd))),
        plan.averaged,
        plan.smoothing,
        plan.least,
        plan.most,
    )


def start_global(
    plan: GlobalPlan,
    lumas: list[Bytes],
    size: float,
    precision: Precision,
    rng: np.random.Generator,
    shared: V1 | None = None,
) -> GlobalPass:
    """`shared` is the first pass's V1, for a plan with none of its own."""
    area1 = make_v1(plan.v1, lumas, precision, rng) if plan.v1 else shared
    assert area1 is not None
    return GlobalPass(
        area1, make_v2(plan.v2, c1_of(area1, lumas), rng), _UNFITTED, size, not plan.v1
    )


def fit_windows(
    model: Model, plan: WindowsPlan, examples: list[Example], rng: np.random.Generator
) -> Windows:
    """With the classifier fitted to windows on objects, at random, and where it first errs."""
    first = model.first
    assert isinstance(first, Windows)
    views = list(_views(model, examples, rng))
    quota = 3 * WINDOWS_OF_A_KIND // (len(views) * len(first.shapes)) + 1
    rows, answers, detector = [], [], Detector(replace(model, bands=1), 0)
    for example in views:
        grid = v2(v1(retina(example.frame, detector), detector), detector).bands[0].maps[-1]
        points = (np.indices(grid.shape[:2])[::-1].reshape(2, -1).T + 0.5) * first.cell * model.step
        labels, classes = example.labels, np.full(len(points), BACKGROUND)
        cores, fringes = (
            boxes_around(
                centres(labels.boxes),
                np.maximum(extents(labels.boxes) * share, first.cell * model.step),
            )
            for share in (plan.core, min(1, plan.core + FRINGE))
        )
        for kind in range(len(model.names)):
            classes[in_any(points, cores[labels.classes == kind])] = kind
        taught = example.teaches(points)
        taught &= (classes >= 0) | ~in_any(points, fringes)
        for shape in first.shapes:
            kinds = (np.flatnonzero(taught & side) for side in (classes >= 0, classes < 0))
            chosen = np.concatenate(
                [rng.permutation(k)[: quota * n] for k, n in zip(kinds, (1, 3), strict=True)]
            )
            rows.append(first.local_c2(grid, shape).reshape(len(points), -1)[chosen])
            answers.append(classes[chosen])
    features, classes = np.concatenate(rows), np.concatenate(answers)
    objects, ground = (
        rng.permutation(np.flatnonzero(side)) for side in (classes >= 0, classes < 0)
    )
    chosen = np.r_[objects[:WINDOWS_OF_A_KIND], ground[:WINDOWS_OF_A_KIND]]
    settings = len(model.names), plan.classifier, plan.freedom
    rough = fit_readout(features[chosen], classes[chosen], *settings)
    rest = ground[WINDOWS_OF_A_KIND : 9 * WINDOWS_OF_A_KIND]
    hardest = rest[np.argsort(-rough(features[rest]).max(axis=1))[: WINDOWS_OF_A_KIND // 2]]
    chosen = np.r_[chosen, hardest]
    readout = fit_readout(features[chosen], classes[chosen], *settings)
    first = replace(first, readout=readout, stretch=(1.0, 1.0))
    return replace(first, stretch=_stretch(replace(model, first=first, bands=1), views))


def _stretch(model: Model, views: list[Example]) -> tuple[float, float]:
    """By how much, in the median, an object is wider and higher than the blob that lies on it."""
    ratios = [np.ones(2)]
    for example in [each for each in views if len(each.labels.boxes)][:STRETCH_VIEWS]:
        blobs = attend(example.frame, Detector(model, 0)).candidates.boxes
        for box in example.labels.boxes:
            ratios += list(extents(box) / extents(blobs[in_any(centres(blobs), box[None])][:1]))
    across, down = np.median(ratios, axis=0).clip(0.25, 4).tolist()
    return across, down


def fit_global(
    model: Model, plan: GlobalPlan, examples: list[Example], rng: np.random.Generator
) -> GlobalPass:
    """Fitted to the labelled boxes, and to all that the first pass attends to."""
    second = model.second
    assert isinstance(second, GlobalPass)
    views = (
        list(_views(model, examples, rng)) if model.bands else [e for e in examples if e.held_from]
    )
    rows, answers = [], []
    for example in views:
        labels = example.labels
        attended, boxes = attend(example.frame, Detector(model, 0)), labels.boxes
        if model.bands:
            boxes = np.r_[boxes, attended.candidates.boxes[: CROPS // len(views) + 1]]
        overlaps = np.column_stack([iou(boxes[:, None], labels.boxes), np.full(len(boxes), MISS)])
        best, middles = overlaps.max(axis=1), centres(boxes)
        clear = ((best == MISS) | (best >= HIT)) & example.teaches(middles)
        rows.append(crop_features(attended.percept, boxes[clear], second))
        answers.append(np.r_[labels.classes, BACKGROUND][overlaps.argmax(axis=1)[clear]])
    features, classes = np.concatenate(rows), np.concatenate(answers)
    return replace(
        second,
        readout=fit_readout(features, classes, len(model.names), plan.classifier, plan.freedom),
    )


def _views(model: Model, examples: list[Example], rng: np.random.Generator) -> Iterator[Example]:
    """The examples, then their mirror images, and if overhead their turns, while there is time."""
    free = [
        examples[index] for index in rng.permutation(len(examples)) if examples[index].held_from
    ]
    free.sort(key=lambda example: not len(example.labels.boxes) and rng.random() < 0.5)
    poses = [(turn, flip) for turn in range(1 + model.overhead) for flip in (0, 1)]
    pixels = 0.0
    for turned, mirrored in poses:
        for example in free:
            if pixels > MOST_PIXELS:
                return
            pixels += np.prod(example.picture.size) / model.step**2
            yield _posed(example, turned, mirrored) if turned or mirrored else example


def _posed(example: Example, turned: int, mirrored: int) -> Example:
    width, height = example.picture.size
    points = np.asarray(np.indices((height, width))[::-1].transpose(1, 2, 0) + 0.5, float)
    known = example.teaches(points)

    def pose(plane: NDArray[np.uint8]) -> Bytes:
        plane = np.asarray(cv2.flip(plane, 1)) if mirrored else plane
        return np.ascontiguousarray(plane.T if turned else plane)

    boxes = example.labels.boxes
    if mirrored:
        boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
    labels = replace(
        example.labels,
        boxes=boxes[:, [1, 0, 3, 2]] if turned else boxes,
        ignored=np.empty((0, 4)),
        known=pose(known.view(np.uint8)).view(bool),
    )
    return Example(Picture(tuple(map(pose, example.picture.planes))), labels)
