"""A whole model after what its cells learn without labels."""

from dataclasses import replace

import cv2
import numpy as np

from foveate.operators.cortex.classic.areas import Column
from foveate.operators.cortex.classic.crops import GlobalPass
from foveate.operators.cortex.classic.windows import Windows
from foveate.operators.cortex.model import Model
from foveate.operators.kernels.match import match
from foveate.operators.kernels.retina import equalise
from foveate.operators.learning.classic.areas import relearned
from foveate.operators.learning.classic.plans import ColumnPlan, WindowsPlan
from foveate.operators.learning.examples import Example
from foveate.operators.learning.lessons import Syllabus, courses
from foveate.operators.learning.online.classroom import Classroom
from foveate.operators.learning.online.conditions import Conditions
from foveate.operators.learning.online.plasticity import attune, hebb
from foveate.operators.picture import Bytes

CROPS = 192
LEARNED_STARTS = ("hebbian", "imprinted")


def attuned(room: Classroom, conditions: Conditions | None, start: Model | None = None) -> Model:
    """The trained model, or one like it, with each cell's gain and threshold set for these."""
    model = start or room.base
    if conditions is None or not model.hierarchies:
        return model
    before, now = crops_of(room, room.examples), crops_of(room, room.under(conditions))
    hierarchies = [
        replace(own, layers=(*attune(own.layers[:-1], like.layers[:-1], *crops), own.layers[-1]))
        for own, like, *crops in zip(
            model.hierarchies, room.base.hierarchies, before, now, strict=True
        )
    ]
    return model.with_hierarchies(*hierarchies)


def with_hebbian_cells(room: Classroom, patches: Bytes, rng: np.random.Generator) -> Model:
    """The trained model, with the learned prototypes of V1 and V2 drawn towards the stream."""
    base, plan = room.base, room.kept.recipe.first
    side = max(32, round(patches.shape[-1] / base.step))
    planes = np.array([[cv2.resize(patch, (side, side)) for patch in plane] for plane in patches])
    if isinstance(plan, WindowsPlan):
        return _with_hebbian_columns(base, plan, planes[0], rng)
    maps, layers = equalise(planes), list(base.tuned_first.layers)
    for index, layer in enumerate(plan.layers[:2]):
        if layer.start in LEARNED_STARTS and layer.response != "distance":
            layers[index] = hebb(layers[index], maps, rng)
        maps = match(layers[index], maps)
    return base.with_hierarchies(replace(base.tuned_first, layers=tuple(layers)))


def crops_of(room: Classroom, examples: list[Example]) -> list[Bytes]:
    """Each pass's training crops: the same places, whatever has been done to the pictures."""
    syllabus, base = Syllabus(examples, room.base.planes), room.base
    each = courses(room.kept.recipe, base.step, base.overhead, np.random.default_rng(0))
    return [lessons.draw(syllabus, CROPS).crops for lessons in each]


def _with_hebbian_columns(
    model: Model, plan: WindowsPlan, lumas: Bytes, rng: np.random.Generator
) -> Model:
    first, second = model.first, model.second
    assert isinstance(first, Windows) and isinstance(second, GlobalPass)  # noqa: PT018
    area1, area2 = first.area1, first.area2
    if isinstance(area1, Column) and isinstance(plan.v1, ColumnPlan) and plan.v1.start != "gabor":
        area1 = relearned(area1, plan.v1, [area1.see(luma) for luma in lumas], rng)
    if isinstance(area2, Column) and isinstance(plan.v2, ColumnPlan):
        area2 = relearned(area2, plan.v2, [area1(area1.see(luma))[0].maps for luma in lumas], rng)
    second = replace(second, area1=area1) if second.reuses_c1 else second
    return replace(model, first=replace(first, area1=area1, area2=area2), second=second)
