"""From labels to a model."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from math import ceil, log2
from threading import Event

import numpy as np

from foveate.operators.cortex.model import Linear, Model, SecondPass
from foveate.operators.cortex.modelfile import christen
from foveate.operators.detections import Floats, sizes
from foveate.operators.labels.dataset import Labels
from foveate.operators.learning import judging, network
from foveate.operators.learning.examples import (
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
    tuners: tuple[Tuner, Tuner]
    """Each pass's weights before quantisation."""


def fit(
    labels: Labels,
    recipe: Recipe,
    overhead: bool = False,
    seed: int = 0,
    progress: Callable[[float], object] = lambda share: None,
) -> Trained:
    """Train both passes side by side. `progress` is told each further share of the work done."""
    recipe, rng = recipe.for_classes(len(labels.names)), np.random.default_rng(seed)
    object_sizes = _sizes_by_class(labels)
    step = max(float(np.median(object_sizes, axis=1).min()) / recipe.object_size, FINEST_STEP)
    # The second pass looks at small objects up to twice as closely as the finest band does.
    halvings = max(0, int(log2(step)) - 1)
    examples = hold_back(load_examples(labels, halvings), rng)
    shrink = 2**halvings
    with _School(recipe, labels.names, overhead, step / shrink, object_sizes / shrink) as school:
        syllabus = Syllabus(examples, planes_in(examples))
        model = school.enrol(syllabus, rng)
        for number in range(1, ROUNDS + 1):
            model = school.teach(model, syllabus, progress)
            sightings = judging.survey(model, syllabus.examples, rng)
            syllabus = syllabus.with_mistakes(judging.worst_mistakes(sightings))
            if number in (BLIND_ROUNDS, ROUNDS):
                judge = judging.fit_judge(model, syllabus.examples, sightings)
                model = replace(model, second=replace(model.second, judge=judge))
            if number == BLIND_ROUNDS:
                model = judging.calibrate(model, examples)
                syllabus = syllabus.with_nothing_held_back()
    first, second = (tuner for _, tuner in school.pupils)
    imagery = replace(labels.imagery, levels=levels_in(examples))
    model = christen(replace(model, step=step, sizes=object_sizes, imagery=imagery))
    kept = KeptExamples(model.version.lineage, shrink, examples, recipe)
    return Trained(model, kept, syllabus.mistakes.unlabelled, (first, second))


def _sizes_by_class(labels: Labels) -> Floats:
    every = sizes(np.concatenate([image.boxes for image in labels.images]))
    classes = np.concatenate([image.classes for image in labels.images])
    return np.array(
        [np.quantile(every[classes == index], SIZE_QUANTILES) for index in range(len(labels.names))]
    )


@dataclass
class _School:
    """Both passes' tuners, each with its own lessons and its own thread."""

    recipe: Recipe
    names: tuple[str, ...]
    overhead: bool
    step: float
    sizes: Floats

    def __enter__(self) -> "_School":
        self.pupils: list[tuple[Lessons, Tuner]] = []
        self._threads, self._dismissed = ThreadPoolExecutor(2), Event()
        return self

    def __exit__(self, *_: object) -> None:
        self._dismissed.set()
        self._threads.shutdown()

    def enrol(self, syllabus: Syllabus, rng: np.random.Generator) -> Model:
        """Start both hierarchies without labels, and return the model that they make so far."""
        recipe = self.recipe

        def start(lessons: Lessons) -> tuple[Lessons, Tuner]:
            crops = lessons.draw(syllabus, CROPS_TO_START).crops
            weights = network.start(lessons.plan, len(self.names), crops, lessons.rng)
            return lessons, Tuner(lessons.plan, weights)

        self.pupils = list(self._threads.map(start, courses(recipe, self.step, self.overhead, rng)))
        octaves = log2(self.sizes.max() * LARGER_THAN_SEEN / self.step / np.mean(BAND_SIZES))
        judge = Linear(np.zeros(recipe.second.layers[-1].cells), 0.0)
        return Model(
            names=self.names,
            planes=syllabus.planes,
            overhead=self.overhead,
            step=self.step,
            bands=recipe.bands or 1 + max(0, ceil(octaves)),
            sizes=self.sizes,
            first=self.pupils[0][1].hierarchy(),
            second=SecondPass(self.pupils[1][1].hierarchy(), fovea_of(recipe), judge),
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
