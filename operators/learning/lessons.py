"""Batches of training crops: objects, the detector's own mistakes, and plain background."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from foveate.operators.cortex.model import Fovea
from foveate.operators.cortex.pyramid import level_for
from foveate.operators.detections import Floats, boxes_around, centres, extents, in_any
from foveate.operators.kernels.retina import equalise
from foveate.operators.learning import collage, lighting
from foveate.operators.learning.examples import PYRAMID_DEPTH, Example
from foveate.operators.learning.framing import (
    BandFraming,
    FovealFraming,
    Spots,
    Views,
    turned_extents,
)
from foveate.operators.learning.loss import Batch
from foveate.operators.learning.recipe import Augmentation, HierarchyPlan, Recipe
from foveate.operators.picture import GREY, Bytes

OBJECT_SHARE = 0.55
STRESSED_SHARE = 0.15
OBJECTS_IN_CROP = 16
"""The nearest to a crop's middle. Where there are more, the rest of the crop is left unknown."""
LARGEST_OBJECT = 64.0
"""A larger object in a crop is background, so that none of its parts passes for one."""
ASKEW_TRUST = 0.3
CROPS_AT_ONCE = 512


class Mistakes(NamedTuple):
    false_alarms: Spots
    unlabelled: Spots
    """Likely objects that have no label. They are taught neither way."""


_NOWHERE = Spots(np.empty(0, int), np.empty((0, 4)))
_NO_MISTAKES = Mistakes(_NOWHERE, _NOWHERE)


@dataclass(frozen=True)
class Syllabus:
    """What may be taught in one round of training."""

    examples: list[Example]
    planes: int
    mistakes: Mistakes = _NO_MISTAKES
    stressed: Spots = _NOWHERE
    """Places that a person has corrected."""

    def with_mistakes(self, latest: Mistakes) -> Self:
        """False alarms add up from round to round. Doubts about the labels are formed afresh."""
        old, new = self.mistakes.false_alarms, latest.false_alarms
        both = Spots(np.r_[old.examples, new.examples], np.r_[old.boxes, new.boxes])
        return replace(self, mistakes=Mistakes(both, latest.unlabelled))

    def speaks_for(self, owner: int, points: Floats) -> np.ndarray:
        """Which (x, y) of an example may be taught as its labels have them."""
        example, doubts = self.examples[owner], self.mistakes.unlabelled
        doubted = in_any(points, doubts.boxes[doubts.examples == owner])
        taught: np.ndarray = example.teaches(points) & ~doubted
        return taught

    def with_nothing_held_back(self) -> Self:
        return replace(self, examples=[replace(each, held_from=np.inf) for each in self.examples])

    def objects(self) -> tuple[Spots, np.ndarray]:
        """Every object that is not held back, and its class."""
        rows = [
            (np.full(len(each.labels.boxes), index), each.labels.boxes, each.labels.classes)
            for index, each in enumerate(self.examples)
        ]
        owners, boxes, classes = map(np.concatenate, zip(*rows, strict=True))
        free = ~np.concatenate([each.is_held(centres(each.labels.boxes)) for each in self.examples])
        return Spots(owners[free], boxes[free]), classes[free]


class Lessons:
    def __init__(
        self,
        plan: HierarchyPlan,
        framing: Callable[[Spots, np.random.Generator], Views],
        augmentation: Augmentation,
        rng: np.random.Generator,
    ) -> None:
        self.plan, self.framing, self.augmentation, self.rng = plan, framing, augmentation, rng

    def batches(self, syllabus: Syllabus, steps: int) -> Iterator[Batch]:
        size = self.plan.batch
        for done in range(0, steps, CROPS_AT_ONCE // size):
            count = min(CROPS_AT_ONCE // size, steps - done) * size
            drawn = self.draw(syllabus, count)
            for start in range(0, count, size):
                yield Batch(*(column[start : start + size] for column in drawn))

    def draw(self, syllabus: Syllabus, count: int) -> Batch:
        views = self.framing(self._choose(syllabus, count), self.rng)
        planes = self._render(syllabus, views)
        batch = self._label(syllabus, views)
        collage.compose(planes, batch, self.plan, self.rng)
        lighting.vary(planes, self.augmentation.recoloured, self.rng)
        return batch._replace(crops=equalise(planes))

    def _choose(self, syllabus: Syllabus, count: int) -> Spots:
        rng, mistakes = self.rng, syllabus.mistakes.false_alarms
        objects, classes = syllabus.objects()
        # Rare classes are shown more often than their numbers alone would have it.
        odds = np.bincount(classes)[classes] ** -0.5
        chosen = rng.choice(len(classes), count, p=odds / odds.sum())
        owners, boxes = objects.examples[chosen], objects.boxes[chosen]
        kind = rng.random(count)

        anywhere = np.flatnonzero(kind > OBJECT_SHARE)
        free = np.array(
            [np.minimum(e.picture.size, (e.held_from, np.inf)) for e in syllabus.examples]
        )
        areas = np.sqrt(free.prod(axis=1))
        owners[anywhere] = rng.choice(len(free), len(anywhere), p=areas / areas.sum())
        points = rng.random((len(anywhere), 2)) * free[owners[anywhere]]
        zoom = self.plan.background_zoom ** rng.uniform(-0.5, 1, (len(anywhere), 1))
        boxes[anywhere] = boxes_around(points, extents(boxes[anywhere]) * zoom)

        if len(mistakes.boxes):
            wrong = np.flatnonzero(kind > 1 - self.plan.mistakes)
            chosen = rng.integers(len(mistakes.boxes), size=len(wrong))
            owners[wrong], boxes[wrong] = mistakes.examples[chosen], mistakes.boxes[chosen]
        if len(stressed := syllabus.stressed.boxes):
            rows = np.flatnonzero(rng.random(count) < min(STRESSED_SHARE, len(stressed) / 40))
            chosen = rng.integers(len(stressed), size=len(rows))
            owners[rows], boxes[rows] = syllabus.stressed.examples[chosen], stressed[chosen]
        return Spots(owners, boxes)

    def _render(self, syllabus: Syllabus, views: Views) -> Bytes:
        side = self.plan.crop
        planes = np.full((syllabus.planes, len(views.centres), side, side), GREY, np.uint8)
        back = np.linalg.inv(views.matrices)
        steps = np.linalg.norm(back, axis=1)
        # Only where the picture has detail to lose, and not where it is enlarged already.
        coarsened = (self.rng.random(len(steps)) < self.augmentation.coarsened) & (
            steps.min(1) > 0.8
        )
        levels = (level_for(steps) + coarsened).clip(max=PYRAMID_DEPTH)
        first_pixel = views.centres + back @ np.full(2, 0.5 - side / 2)
        warps = np.dstack([back, first_pixel]) / 2.0 ** levels[:, None, None]
        warps[:, :, 2] -= 0.5
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for index, (owner, level) in enumerate(zip(views.examples, levels.tolist(), strict=True)):
            pyramid = syllabus.examples[owner].pyramid
            for source, target in zip(pyramid.planes, planes, strict=False):
                cv2.warpAffine(
                    source[level], warps[index], (side, side), target[index], flags, 0, GREY
                )
        return planes

    def _label(self, syllabus: Syllabus, views: Views) -> Batch:
        count, side = len(views.centres), self.plan.crop
        points = side // self.plan.cell * self.plan.subcells
        grid = (
            np.indices((points, points))[::-1].reshape(2, -1).T + 0.5
        ) * side / points - side / 2
        where = np.zeros((count, OBJECTS_IN_CROP, 2), np.float32)
        extent = np.ones_like(where)
        classes = np.full((count, OBJECTS_IN_CROP), -1, np.int32)
        known = np.ones((count, points**2), bool)
        for owner in np.unique(views.examples):
            example, rows = syllabus.examples[owner], np.flatnonzero(views.examples == owner)
            matrices, middles = views.matrices[rows], views.centres[rows, None]
            beneath = grid @ np.linalg.inv(matrices).mT + middles
            known[rows] = syllabus.speaks_for(owner, beneath)

            offsets = (centres(example.labels.boxes) - middles) @ matrices.mT
            distances = np.abs(offsets).max(axis=2)
            nearest = np.argsort(distances, axis=1)[:, :OBJECTS_IN_CROP]
            found = nearest.shape[1]
            where[rows, :found] = np.take_along_axis(offsets, nearest[..., None], 1) + side / 2
            seen = turned_extents(matrices[:, None], extents(example.labels.boxes)[nearest])
            extent[rows, :found] = seen
            too_large = seen.prod(axis=2) > LARGEST_OBJECT**2
            classes[rows, :found] = np.where(too_large, -1, example.labels.classes[nearest])
            if found < len(example.labels.boxes):
                furthest = np.take_along_axis(distances, nearest[:, -1:], 1)
                known[rows] &= np.abs(grid).max(axis=1) <= furthest
        trust = np.where(views.askew, ASKEW_TRUST, 1).astype(np.float32)
        return Batch(None, where, extent, classes, trust, known.reshape(count, points, points))


def courses(recipe: Recipe, step: float, overhead: bool, rng: np.random.Generator) -> list[Lessons]:
    """The lessons of each pass that is tuned."""
    variety, lessons = recipe.augmentation, []
    for name, plan in recipe.tuned.items():
        framing: Callable[[Spots, np.random.Generator], Views] = (
            BandFraming(step, plan.crop, overhead, variety)
            if name == "first"
            else FovealFraming(fovea_of(recipe), overhead, variety)
        )
        lessons.append(Lessons(plan, framing, variety, rng.spawn(1)[0]))
    return lessons


def fovea_of(recipe: Recipe) -> Fovea:
    return Fovea(recipe.tuned["second"].crop, recipe.crop_object_size, recipe.squaring)
