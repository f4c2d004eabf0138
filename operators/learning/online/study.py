"""The deeper learning. It always starts from the model as trained, so nothing drifts or adds up."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace

import numpy as np

from foveate.operators.cortex.model import Hierarchy, Model
from foveate.operators.kernels.match import match
from foveate.operators.kernels.retina import equalise
from foveate.operators.learning.examples import Example
from foveate.operators.learning.framing import Spots
from foveate.operators.learning.lessons import Syllabus, courses
from foveate.operators.learning.online.classroom import Classroom
from foveate.operators.learning.online.conditions import Conditions
from foveate.operators.learning.online.plasticity import attune, hebb
from foveate.operators.learning.recipe import HierarchyPlan
from foveate.operators.picture import Bytes

CROPS = 192
SHARE_OF_TRAINING = 0.12
ROUNDS = 2
PACE = 0.2
"""Of the rates of training."""
LEARNED_STARTS = ("hebbian", "imprinted")


@dataclass(frozen=True)
class Assignment:
    corrections: list[Example] = field(default_factory=list)
    conditions: Conditions | None = None
    patches: Bytes | None = None
    """Of the stream, for Hebb's rule."""


def attuned(room: Classroom, conditions: Conditions | None, start: Model | None = None) -> Model:
    """The trained model, or one like it, with each cell's gain and threshold set for `conditions`."""
    model, base = start or room.base, room.base
    if conditions is None:
        return model
    hierarchies = [
        replace(own, layers=(*attune(own.layers[:-1], like.layers[:-1], *crops), own.layers[-1]))
        for own, like, *crops in zip(
            model.hierarchies,
            base.hierarchies,
            _crops(room, room.examples),
            _crops(room, room.under(conditions)),
            strict=True,
        )
    ]
    return model.with_hierarchies(*hierarchies)


def with_hebbian_cells(room: Classroom, patches: Bytes, rng: np.random.Generator) -> Model:
    """The trained model, with the learned prototypes of V1 and V2 drawn towards the stream."""
    base, layers = room.base, list(room.base.first.layers)
    maps = equalise(_resampled(patches, base.step))
    for index, plan in enumerate(room.kept.recipe.first.layers[:2]):
        if plan.start in LEARNED_STARTS and plan.response != "distance":
            layers[index] = hebb(layers[index], maps, rng)
        maps = match(layers[index], maps)
    return replace(base, first=replace(base.first, layers=tuple(layers)))


def study(room: Classroom, assignment: Assignment) -> Generator[None, None, Model]:
    """Yields after each small step, so that whoever drives it can pause or give up."""
    from foveate.operators.learning import judging

    model, rng = room.base, np.random.default_rng(0)
    if assignment.patches is not None:
        model = with_hebbian_cells(room, assignment.patches, rng)
    kept, corrections = (
        room.under(assignment.conditions),
        [*room.kept.corrections, *assignment.corrections],
    )
    syllabus = Syllabus([*kept, *corrections], model.planes)
    yield
    syllabus = replace(syllabus, stressed=_disputed(model, syllabus, len(kept), rng))
    pupils = [
        (lessons, _tuner(lessons.plan, own, trained, crops))
        for lessons, own, trained, crops in zip(
            courses(_brief(room), model.step, model.overhead, rng),
            model.hierarchies,
            room.base.hierarchies,
            _crops(room, room.examples),
            strict=True,
        )
    ]
    model = attuned(room, assignment.conditions, model)
    for _ in range(ROUNDS):
        yield
        sightings = judging.survey(model, syllabus.examples[: len(kept)], rng)
        syllabus = syllabus.with_mistakes(judging.worst_mistakes(sightings))
        for lessons, tuner in pupils:
            for batch in lessons.batches(syllabus, lessons.plan.steps // ROUNDS):
                tuner.step(batch)
                yield
        model = model.with_hierarchies(*(tuner.hierarchy() for _, tuner in pupils))
    judge = judging.fit_judge(
        model, syllabus.examples, judging.survey(model, syllabus.examples, rng)
    )
    return replace(model, second=replace(model.second, judge=judge))


def _brief(room: Classroom):
    def briefly(plan: HierarchyPlan) -> HierarchyPlan:
        steps = max(round(plan.steps * SHARE_OF_TRAINING / ROUNDS), 40) * ROUNDS
        return plan.model_copy(update={"steps": steps, "pace": PACE})

    recipe = room.kept.recipe
    return recipe.model_copy(
        update={"first": briefly(recipe.first), "second": briefly(recipe.second)}
    )


def _tuner(plan: HierarchyPlan, own: Hierarchy, trained: Hierarchy, crops: Bytes):
    from foveate.operators.learning.network import restore
    from foveate.operators.learning.online.plasticity import standing
    from foveate.operators.learning.tuning import Tuner

    standings = []
    for layer in trained.layers[:-1]:
        standings.append(standing(layer, crops))
        crops = match(layer, crops)
    return Tuner(plan, restore(own, standings))


def _crops(room: Classroom, examples: list[Example]) -> list[Bytes]:
    """Each pass's training crops: the same places, whatever has been done to the pictures."""
    syllabus = Syllabus(examples, room.base.planes)
    each = courses(room.kept.recipe, room.base.step, room.base.overhead, np.random.default_rng(0))
    return [lessons.draw(syllabus, CROPS).crops for lessons in each]


def _disputed(model: Model, syllabus: Syllabus, first: int, rng: np.random.Generator) -> Spots:
    """In the corrections: every object, and what the first pass wrongly attends to."""
    from foveate.operators.learning import judging

    corrections = syllabus.examples[first:]
    places = [(index, each.labels.boxes) for index, each in enumerate(corrections)]
    for seen in judging.survey(model, corrections, rng):
        places.append(
            (seen.example, seen.candidates.boxes[seen.overlaps < judging.MISTAKE_OVERLAP])
        )
    return Spots(
        np.array([first + index for index, boxes in places for _ in boxes], np.int64),
        np.array([box for _, boxes in places for box in boxes]).reshape(-1, 4),
    )


def _resampled(patches: Bytes, step: float) -> Bytes:
    import cv2

    side = max(32, round(patches.shape[-1] / step))
    return np.array([[cv2.resize(patch, (side, side)) for patch in plane] for plane in patches])
