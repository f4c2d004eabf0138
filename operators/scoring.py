"""How well detections agree with labels, by COCO's rules but with no cap on their number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import (
    Detections,
    Floats,
    boxes_around,
    centres,
    extents,
    intersection,
    iou,
)
from foveate.operators.imagery import Length
from foveate.operators.labels.dataset import LabelledImage, Labels

Indices: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

OVERLAPS = np.linspace(0.5, 0.95, 10)
"""The least IoU of a match, at each level that AP50:95 averages. All else uses the first."""
RECALLS = np.linspace(0, 1, 101)
UNMATCHED = -1
STRIP = 256
"""How many boxes look for their neighbours together."""


@dataclass(frozen=True)
class OperatingPoint:
    """What comes of keeping the detections that score `threshold` or more."""

    threshold: float
    hits: int
    false_alarms: int
    misses: int

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.hits + self.misses, 1)

    @property
    def count_bias(self) -> float | None:
        """By what share the detections outnumber the objects."""
        objects = self.hits + self.misses
        return (self.false_alarms - self.misses) / objects if objects else None

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(2 * self.hits + self.false_alarms + self.misses, 1)


@dataclass(frozen=True)
class Ranking:
    """Detections by falling score. An ignored one is neither a hit nor a false alarm."""

    scores: Floats
    hits: Flags
    """(levels of overlap, detections), like `false_alarms`."""
    false_alarms: Flags
    objects: int
    by_distance: bool = False
    """Then there are no levels of overlap to average over."""

    @property
    def ap50(self) -> float | None:
        """Average precision at IoU 0.5, or None if there is nothing to find."""
        return self._average_precision(0) if self.objects else None

    @property
    def ap50_95(self) -> float | None:
        levels = range(0 if self.by_distance else len(OVERLAPS))
        return _mean([self._average_precision(level) for level in levels if self.objects])

    def at(self, threshold: float) -> OperatingPoint:
        kept = self.scores >= threshold
        hits, false_alarms = int(self.hits[0, kept].sum()), int(self.false_alarms[0, kept].sum())
        return OperatingPoint(threshold, hits, false_alarms, self.objects - hits)

    def best(self) -> OperatingPoint:
        """The highest threshold that gives the greatest F1."""
        thresholds, hits, false_alarms = self.curve()
        if not len(thresholds):
            return self.at(1.0)
        half_f1 = hits / np.maximum(hits + false_alarms + self.objects, 1)
        return self.at(float(thresholds[half_f1.argmax()]))

    def curve(self) -> tuple[Floats, Indices, Indices]:
        """Each distinct score, falling, with the hits and false alarms that it lets through."""
        last = np.diff(self.scores, append=-np.inf) < 0
        return self.scores[last], self.hits[0].cumsum()[last], self.false_alarms[0].cumsum()[last]

    def _average_precision(self, level: int) -> float:
        hits = self.hits[level].cumsum()
        precision = hits / np.maximum(hits + self.false_alarms[level].cumsum(), 1)
        envelope = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
        return float(envelope[np.searchsorted(hits / self.objects, RECALLS)].mean())


@dataclass(frozen=True)
class Matches:
    """One picture's detections, in the order given, against its labels."""

    image: LabelledImage
    detections: Detections
    partners: Indices
    """(levels of overlap, detections): the row of `image.boxes` that each found, or `UNMATCHED`."""
    excused: Flags
    """Of the same shape: whether each lies in an ignored region, or where nothing is known."""

    @property
    def hits(self) -> Flags:
        """Which detections found an object, at IoU 0.5."""
        found: Flags = self.partners[0] != UNMATCHED
        return found

    @property
    def false_alarms(self) -> Flags:
        wrong: Flags = ~self.hits & ~self.excused[0]
        return wrong

    @property
    def found_at(self) -> Floats:
        """The score with which each labelled box was found, or -inf if it never was."""
        scores = np.full(len(self.image.boxes), -np.inf)
        scores[self.partners[0, self.hits]] = self.detections.scores[self.hits]
        return scores

    def missed(self, threshold: float) -> Flags:
        """Which labelled boxes no detection of `threshold` or more found."""
        return self.found_at < threshold

    def unlabelled(self) -> Flags:
        """The false alarms that touch no label of any class: confident ones may be real objects."""
        alone = self.false_alarms
        labelled = np.concatenate([self.image.boxes, self.image.ignored])
        for rows, _ in _touching(self.detections.boxes, labelled):
            alone[rows] = False
        return alone


@dataclass(frozen=True)
class Evaluation:
    matches: tuple[Matches, ...]
    classes: dict[str, Ranking]
    """Every class that the labels or the detections name."""
    overall: Ranking
    """All classes pooled, for precision, recall and the choice of a threshold."""

    @property
    def ap50(self) -> float | None:
        """The mean over the classes that have labelled objects."""
        return _mean([ranking.ap50 for ranking in self.classes.values()])

    @property
    def ap50_95(self) -> float | None:
        return _mean([ranking.ap50_95 for ranking in self.classes.values()])


def evaluate(
    labels: Labels, detections: Sequence[Detections], within: Length | None = None
) -> Evaluation:
    """Score one `Detections` for each of `labels.images`. Classes are matched by name."""
    matches = tuple(
        match(image, labels.names, found, within and within.in_pixels(image.resolution, image.path))
        for image, found in zip(labels.images, detections, strict=True)
    )
    scores = np.concatenate([found.scores for found in detections])
    order = np.argsort(-scores, kind="stable")
    named = np.array([name for found in detections for name in found.labels], str)[order]
    hits = np.hstack([each.partners for each in matches]) != UNMATCHED
    false_alarms = ~hits & ~np.hstack([each.excused for each in matches])
    objects = np.concatenate([image.classes for image in labels.images])
    counts = {name: int((objects == index).sum()) for index, name in enumerate(labels.names)}

    def ranking(rows: Indices, count: int) -> Ranking:
        return Ranking(
            scores[rows], hits[:, rows], false_alarms[:, rows], count, within is not None
        )

    names = sorted(set(labels.names).union(*(found.names for found in detections)))
    classes = {name: ranking(order[named == name], counts.get(name, 0)) for name in names}
    return Evaluation(matches, classes, ranking(order, len(objects)))


def match(
    image: LabelledImage, names: Sequence[str], detections: Detections, within: float | None = None
) -> Matches:
    """Let each detection, best first, take the free box of its class that it overlaps most.

    `names` are those of `image.classes`. With `within`, it takes the nearest whose centre is
    at most so many pixels from its own, at every level.
    """
    same_name = [names.index(name) if name in names else UNMATCHED for name in detections.names]
    classes = np.array(same_name, np.int64)[detections.classes]
    scores = detections.scores.tolist()
    claims: list[tuple[int, int, float]] = []
    for rows, boxes, overlaps in _agreements(detections.boxes, image.boxes, within or image.within):
        close = (overlaps >= OVERLAPS[0]) & (classes[rows] == image.classes[boxes])
        claims += zip(*(column[close].tolist() for column in (rows, boxes, overlaps)), strict=True)
    # Of two boxes that overlap equally, COCO takes the later.
    claims.sort(key=lambda claim: (-scores[claim[0]], claim[0], -claim[2], -claim[1]))

    partners = np.full((len(OVERLAPS), len(detections)), UNMATCHED, np.int64)
    for partner, least in zip(partners, OVERLAPS.tolist(), strict=True):
        taken = set()
        for row, box, overlap in claims:
            if overlap >= least and box not in taken and partner[row] == UNMATCHED:
                partner[row] = box
                taken.add(box)
    excused = _share_ignored(image, detections) >= OVERLAPS[:, None]
    return Matches(image, detections, partners, excused | _unknown(image, detections.boxes))


def _agreements(
    first: Floats, second: Floats, within: float | None
) -> Iterator[tuple[Indices, Indices, Floats]]:
    """Pairs of rows, and their IoU; or, by distance, 1 to 2 for those in reach and else 0."""
    if within is None:
        for rows, others in _touching(first, second):
            yield rows, others, iou(first[rows], second[others])
        return
    here, there, reach = centres(first), centres(second), np.full(2, within + 1)
    for rows, others in _touching(boxes_around(here, reach), boxes_around(there, reach)):
        distances = np.hypot(*(here[rows] - there[others]).T)
        yield rows, others, np.where(distances <= within, 2 - distances / within, 0)


def _share_ignored(image: LabelledImage, detections: Detections) -> Floats:
    """The most of each detection's area that lies in any one ignored region of its class."""
    owners = image.ignored_names or (None,) * len(image.ignored)
    applies = np.array([[owner in (None, name) for owner in owners] for name in detections.names])
    shares = np.zeros(len(detections))
    for rows, regions in _touching(detections.boxes, image.ignored):
        boxes = detections.boxes[rows]
        share = intersection(boxes, image.ignored[regions]) / extents(boxes).prod(axis=-1)
        np.maximum.at(shares, rows, share * applies[detections.classes[rows], regions])
    return shares


def _unknown(image: LabelledImage, boxes: Floats) -> Flags:
    """Which boxes have their centre where the labels say nothing."""
    if image.known is None:
        return np.zeros(len(boxes), bool)
    height, width = image.known.shape
    x, y = centres(boxes).clip(0, (width - 1, height - 1)).astype(int).T
    unknown: Flags = ~image.known[y, x]
    return unknown


def _touching(first: Floats, second: Floats) -> Iterator[tuple[Indices, Indices]]:
    """The rows of every pair of boxes that share some area, a vertical strip at a time."""
    order = np.argsort(first[:, 0])
    for start in range(0, len(order), STRIP):
        rows = order[start : start + STRIP]
        strip = first[rows]
        near = np.flatnonzero((second[:, 2] > strip[0, 0]) & (second[:, 0] < strip[:, 2].max()))
        in_strip, in_near = np.nonzero(intersection(strip[:, None], second[near]))
        yield rows[in_strip], near[in_near]


def _mean(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None
