"""The deeper learning. It always starts from the model as trained, so nothing drifts or adds up."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from foveate.operators.cortex.model import Hierarchy, Model
from foveate.operators.kernels.match import match
from foveate.operators.learning import judging
from foveate.operators.learning.framing import Spots
from foveate.operators.learning.lessons import Syllabus, courses
from foveate.operators.learning.network import restore
from foveate.operators.learning.online.attunement import attuned, crops_of, with_hebbian_cells
from foveate.operators.learning.online.classroom import Assignment, Classroom
from foveate.operators.learning.online.plasticity import standing
from foveate.operators.learning.recipe import HierarchyPlan, Recipe
from foveate.operators.learning.training import with_readouts
from foveate.operators.learning.tuning import Tuner
from foveate.operators.picture import Bytes

SHARE_OF_TRAINING = 0.12
ROUNDS, LEAST_STEPS_A_ROUND = 2, 40
PACE, ADAPTING_PACE = 0.07, 0.2
"""Of the rates of training. At the quicker one, a few corrections would be learned by heart."""


def study(room: Classroom, assignment: Assignment) -> Generator[None, None, Model]:
    """Yields after each small step, so that whoever drives it can pause or give up."""
    model, rng = room.base, np.random.default_rng(0)
    if assignment.patches is not None:
        model = with_hebbian_cells(room, assignment.patches, rng)
    kept = room.under(assignment.conditions)
    syllabus = Syllabus([*kept, *room.kept.corrections, *assignment.corrections], model.planes)
    yield
    if not model.hierarchies:
        return with_readouts(model, room.kept.recipe, syllabus.examples, [], rng)
    syllabus = replace(syllabus, stressed=_disputed(model, syllabus, len(kept), rng))
    pupils = [
        (lessons, _tuner(lessons.plan, own, trained, crops))
        for lessons, own, trained, crops in zip(
            courses(
                _brief(room.kept.recipe, ADAPTING_PACE if assignment.conditions else PACE),
                model.step,
                model.overhead,
                rng,
            ),
            model.hierarchies,
            room.base.hierarchies,
            crops_of(room, room.examples),
            strict=True,
        )
    ]
    model = attuned(room, assignment.conditions, model)
    for _ in range(ROUNDS):
        yield
        syllabus = syllabus.with_mistakes(judging.worst_mistakes(judging.survey(model, kept, rng)))
        for lessons, tuner in pupils:
            for batch in lessons.batches(syllabus, lessons.plan.steps // ROUNDS):
                tuner.step(batch)
                yield
        model = model.with_hierarchies(*(tuner.hierarchy() for _, tuner in pupils))
    sightings = judging.survey(model, syllabus.examples, rng)
    return with_readouts(model, room.kept.recipe, syllabus.examples, sightings, rng)


def _brief(recipe: Recipe, pace: float) -> Recipe:
    def briefly(plan: HierarchyPlan) -> HierarchyPlan:
        steps = max(round(plan.steps * SHARE_OF_TRAINING / ROUNDS), LEAST_STEPS_A_ROUND) * ROUNDS
        return plan.model_copy(update={"steps": steps, "pace": pace})

    return recipe.model_copy(update={name: briefly(plan) for name, plan in recipe.tuned.items()})


def _tuner(plan: HierarchyPlan, own: Hierarchy, trained: Hierarchy, crops: Bytes) -> Tuner:
    standings = []
    for layer in trained.layers[:-1]:
        standings.append(standing(layer, crops))
        crops = match(layer, crops)
    return Tuner(plan, restore(own, standings))


def _disputed(model: Model, syllabus: Syllabus, first: int, rng: np.random.Generator) -> Spots:
    """In the corrections: every object, and what the first pass wrongly attends to."""
    corrections = syllabus.examples[first:]
    places = [(index, each.labels.boxes) for index, each in enumerate(corrections)]
    places += [
        (seen.example, seen.candidates.boxes[seen.overlaps < judging.MISTAKE_OVERLAP])
        for seen in judging.survey(model, corrections, rng)
    ]
    return Spots(
        np.array([first + index for index, boxes in places for _ in boxes], np.int64),
        np.array([box for _, boxes in places for box in boxes]).reshape(-1, 4),
    )
