"""From labels to a model."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import ceil, log2
from threading import Event
from typing import NamedTuple

import numpy as np

from foveate.operators.cortex.classic.crops import GlobalPass
from foveate.operators.cortex.classic.windows import Windows
from foveate.operators.cortex.model import Hierarchy, Linear, Model, SecondPass
from foveate.operators.cortex.modelfile import christen
from foveate.operators.detections import Floats, sizes
from foveate.operators.labels.dataset import Labels
from foveate.operators.learning import judging, network
from foveate.operators.learning.classic.fitting import (
    fit_global,
    fit_windows,
    object_lumas,
    start_global,
    start_windows,
)
from foveate.operators.learning.classic.plans import GlobalPlan, WindowsPlan
from foveate.operators.learning.examples import (
    Example,
    hold_back,
    levels_in,
    load_examples,
    planes_in,
)
from foveate.operators.learning.examplesfile import KeptExamples
from foveate.operators.learning.framing import BAND_SIZES, Spots
from foveate.operators.learning.lessons import Lessons, Syllabus, courses, fovea_of
from foveate.operators.learning.recipe import Recipe
from foveate.operators.learning.tuning import Tuner
from foveate.stream.protocols import Version

ROUNDS = 8
BLIND_ROUNDS = 5
"""For so many rounds a part of the labels is held back. The model is then measured on that part,
and learns from all of them in the rest."""
CROPS_TO_START = 128
SIZE_QUANTILES = (np.arange(24) + 0.5) / 24
FINEST_STEP = 0.25
"""Enlarging more than fourfold shows nothing new, and costs its square."""
LARGER_THAN_SEEN = 1.6
"""The coarsest band is for objects this many times the size of the largest in training."""


@dataclass(frozen=True)
class Trained:
    model: Model
    kept: KeptExamples
    unlabelled: Spots
    """Likely objects that have no label, in the examples' pixels."""
    tuners: list[Tuner]
    """Each pass's weights before quantisation."""


def fit(
    labels: Labels,
    recipe: Recipe,
    overhead: bool = False,
    seed: int = 0,
    progress: Callable[[float], object] = lambda share: None,
) -> Trained:
    """`progress` is told each further share of the work done."""
    recipe, rng = recipe.for_classes(len(labels.names)), np.random.default_rng(seed)
    recipe = recipe.as_classifier() if labels.whole or recipe.bands == 0 else recipe
    object_sizes = _sizes_by_class(labels)
    step = max(float(np.median(object_sizes, axis=1).min()) / recipe.object_size, FINEST_STEP)
    # The second pass looks at small objects up to twice as closely as the finest band does.
    halvings = max(0, int(log2(step)) - 1)
    examples = hold_back(load_examples(labels, halvings), rng)
    shrink = 2**halvings
    outline = _Outline(recipe, labels.names, overhead, step / shrink, object_sizes / shrink)
    with _School(outline) as school:
        syllabus = Syllabus(examples, planes_in(examples) if recipe.tuned else 1)
        model = school.enrol(syllabus, rng)
        rounds = range(1, ROUNDS + 1) if recipe.tuned else (BLIND_ROUNDS, ROUNDS)
        for number in rounds:
            sightings = []
            if recipe.tuned:
                model = school.teach(model, syllabus, progress)
                sightings = judging.survey(model, syllabus.examples, rng)
                syllabus = syllabus.with_mistakes(judging.worst_mistakes(sightings))
            if number in (BLIND_ROUNDS, ROUNDS):
                model = with_readouts(model, recipe, syllabus.examples, sightings, rng)
                progress(0 if recipe.tuned else 1 / len(rounds))
            if number == BLIND_ROUNDS:
                model = judging.calibrate(model, examples)
                syllabus = syllabus.with_nothing_held_back()
    imagery = replace(labels.imagery, levels=levels_in(examples))
    model = christen(replace(model, step=step, sizes=object_sizes, imagery=imagery))
    kept = KeptExamples(model.version.lineage, shrink, examples, recipe)
    return Trained(model, kept, syllabus.mistakes.unlabelled, [tuner for _, tuner in school.pupils])


def with_readouts(
    model: Model,
    recipe: Recipe,
    examples: list[Example],
    sightings: list[judging.Sighting],
    rng: np.random.Generator,
) -> Model:
    """With all that scikit-learn fits fitted anew, so that it belongs to the present prototypes."""
    if isinstance(recipe.first, WindowsPlan) and model.bands:
        model = replace(model, first=fit_windows(model, recipe.first, examples, rng))
    if isinstance(recipe.second, GlobalPlan):
        return replace(model, second=fit_global(model, recipe.second, examples, rng))
    judge = judging.fit_judge(model, examples, sightings)
    return replace(model, second=replace(model.tuned_second, judge=judge))


def _sizes_by_class(labels: Labels) -> Floats:
    every = sizes(np.concatenate([image.boxes for image in labels.images]))
    classes = np.concatenate([image.classes for image in labels.images])
    return np.array(
        [np.quantile(every[classes == index], SIZE_QUANTILES) for index in range(len(labels.names))]
    )


class _Outline(NamedTuple):
    recipe: Recipe
    names: tuple[str, ...]
    overhead: bool
    step: float
    sizes: Floats


@dataclass
class _School:
    """The tuners of the passes that are tuned, each with its own lessons and its own thread."""

    outline: _Outline

    def __enter__(self) -> "_School":
        self.pupils: list[tuple[Lessons, Tuner]] = []
        self._threads, self._dismissed = ThreadPoolExecutor(2), Event()
        return self

    def __exit__(self, *_: object) -> None:
        self._dismissed.set()
        self._threads.shutdown()

    def enrol(self, syllabus: Syllabus, rng: np.random.Generator) -> Model:
        """Start both passes without labels, and return the model that they make so far."""
        recipe, names, overhead, step, sizes = self.outline

        def start(lessons: Lessons) -> tuple[Lessons, Tuner]:
            crops = lessons.draw(syllabus, CROPS_TO_START).crops
            weights = network.start(lessons.plan, len(names), crops, lessons.rng)
            return lessons, Tuner(lessons.plan, weights)

        self.pupils = list(self._threads.map(start, courses(recipe, step, overhead, rng)))
        tuned = [tuner.hierarchy() for _, tuner in self.pupils]
        first: Hierarchy | Windows
        second: SecondPass | GlobalPass
        if isinstance(recipe.first, WindowsPlan):
            first = start_windows(recipe.first, syllabus.examples, step, recipe.precision, rng)
            octaves = log2(sizes.max() / step / recipe.object_size / 2)
        else:
            first = tuned[0]
            octaves = log2(sizes.max() * LARGER_THAN_SEEN / step / np.mean(BAND_SIZES))
        if isinstance(plan := recipe.second, GlobalPlan):
            shared = first.area1 if isinstance(first, Windows) and not plan.v1 else None
            size = recipe.object_size if shared else plan.size
            lumas = object_lumas(syllabus.examples, size, rng)
            second = start_global(plan, lumas, size, recipe.precision, rng, shared)
        else:
            judge = Linear(np.zeros(plan.layers[-1].cells), 0.0)
            second = SecondPass(tuned[1], fovea_of(recipe), judge)
        return Model(
            names=names,
            planes=syllabus.planes,
            overhead=overhead,
            step=step,
            bands=1 + max(0, ceil(octaves)) if recipe.bands is None else recipe.bands,
            sizes=sizes,
            first=first,
            second=second,
            threshold=0.5,
            version=Version("", 0),
            recipe=recipe.name,
        )

    def teach(self, model: Model, syllabus: Syllabus, progress: Callable[[float], object]) -> Model:
        """One round of tuning."""

        def study(pupil: tuple[Lessons, Tuner]) -> None:
            lessons, tuner = pupil
            steps = ceil(lessons.plan.steps / ROUNDS)
            for batch in lessons.batches(syllabus, steps):
                if self._dismissed.is_set():
                    return
                tuner.step(batch)
                progress(1 / (steps * ROUNDS * len(self.pupils)))

        list(self._threads.map(study, self.pupils))
        return model.with_hierarchies(*(tuner.hierarchy() for _, tuner in self.pupils))
