"""One model on one split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foveate.deployments.models import load
from foveate.deployments.sieve.corpus import Corpus, Sample, Split
from foveate.deployments.sieve.experiment import Contender, Experiment
from foveate.deployments.sieve.looking import (
    BestObject,
    Eye,
    GlobalC2,
    UsersFunction,
    Viewer,
    picture_of,
)
from foveate.operators.cortex.classic.classifiers import Classifier
from foveate.operators.cortex.classic.crops import GlobalPass
from foveate.operators.cortex.classic.windows import Windows
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.modelfile import christen
from foveate.operators.detections import Floats, sigmoid
from foveate.operators.labels.dataset import LabelledImage
from foveate.operators.learning.classic.fitting import IMPRINTED_OBJECTS, object_lumas, start_global
from foveate.operators.learning.classic.plans import GlobalPlan, WindowsPlan
from foveate.operators.learning.classic.readouts import BACKGROUND, fit_readout
from foveate.operators.learning.examples import Example
from foveate.operators.learning.recipe import Recipe, load_recipe
from foveate.operators.picture import Bytes
from foveate.stream import InputError, Version


@dataclass(frozen=True)
class Outcome:
    classifier: str | None
    scores: Floats
    """For each test sample."""
    threshold: float
    model: Model | None = None
    heat: list[Bytes] | None = None


@dataclass(frozen=True)
class Trial:
    experiment: Experiment
    folder: Path
    corpus: Corpus
    view: Viewer
    split: Split
    seed: int

    def __call__(self, contender: Contender) -> Iterator[Outcome]:
        if contender.file:
            model = load(contender.file)
            wanted = {name.casefold() for name in self.experiment.positive.objects}
            names = tuple(name for name in model.names if name.casefold() in wanted)
            yield self._scored(BestObject(model, names or None))
        elif contender.function:
            yield from self._classified(UsersFunction(contender.function), None)
        elif self._pools_locally(contender, recipe := self._recipe(contender)):
            yield self._scored(BestObject(self._trained(recipe)))
        else:
            areas = self._areas(contender, recipe)
            yield from self._classified(GlobalC2(areas), areas)

    @property
    def _name(self) -> str:
        positive = self.experiment.positive
        return " or ".join(positive.objects) or str(positive.gist)

    def _recipe(self, contender: Contender) -> Recipe:
        beside = self.folder / str(contender.recipe)
        recipe = load_recipe(beside if beside.is_file() else str(contender.recipe))
        changes: dict[str, object] = {"precision": contender.precision}
        key = "first" if self._pools_locally(contender, recipe) else "second"
        if contender.prototypes and isinstance(
            plan := getattr(recipe, key), WindowsPlan | GlobalPlan
        ):
            changes[key] = plan.with_prototypes(contender.prototypes)
        return recipe.model_copy(update=changes)

    def _pools_locally(self, contender: Contender, recipe: Recipe) -> bool:
        return contender.pool == "local" or (contender.pool is None and bool(recipe.tuned))

    def _trained(self, recipe: Recipe) -> Model:
        from foveate.operators.learning.training import fit

        if not self.experiment.positive.objects:
            raise InputError("local pooling looks for objects, and `positive` names none")
        images = tuple(sample.image for sample in self.split.train)
        labels = replace(self.corpus.labels, names=(self._name,), images=images, whole=False)
        return fit(labels, recipe, self.experiment.overhead, self.seed).model

    def _scored(self, eye: BestObject) -> Outcome:
        cropped = self.experiment.test_on == "crop" and not eye.model.bands
        seen = self.view(eye, self.split.test, cropped)
        heat = [each["heat"] for each in seen] if "heat" in seen[0] else None
        scores = np.array([each["score"] for each in seen])
        return Outcome(None, scores, eye.model.threshold or 0.5, eye.model, heat)

    def _areas(self, contender: Contender, recipe: Recipe) -> GlobalPass:
        plan = recipe.as_classifier().second
        if contender.patches:
            if not isinstance(saved := load(contender.patches).second, GlobalPass):
                raise InputError(f"{contender.patches}: has no dictionary of patches")
            return replace(saved, reuses_c1=False)
        assert isinstance(plan, GlobalPlan)
        positives = self.split.train[: min(self.experiment.positive.train, IMPRINTED_OBJECTS)]
        rng = np.random.default_rng(self.seed)
        lumas = object_lumas([self._as_one_object(each) for each in positives], plan.size, rng)
        return start_global(plan, lumas, plan.size, recipe.precision, rng)

    def _as_one_object(self, sample: Sample) -> Example:
        picture = picture_of(sample, self.experiment.train_on == "crop")
        whole = np.array([[0, 0, *picture.size]], float)
        return Example(picture, LabelledImage(sample.image.path, whole, np.zeros(1, np.int64)))

    def _classified(self, eye: Eye, areas: GlobalPass | None) -> Iterator[Outcome]:
        experiment = self.experiment
        train = self._features(eye, self.split.train, experiment.train_on)
        test = self._features(eye, self.split.test, experiment.test_on)
        classes = np.where(np.arange(len(train)) < experiment.positive.train, 0, BACKGROUND)
        for kind in ("svm", "nn"):
            if experiment.classifier in (kind, "both"):
                readout = fit_readout(train, classes, 1, kind)
                model = (
                    self._as_model(areas, readout)
                    if areas and not experiment.gist_feature
                    else None
                )
                yield Outcome(kind, sigmoid(readout(test))[:, 0], 0.5, model)

    def _features(self, eye: Eye, samples: list[Sample], part: str) -> Floats:
        features = np.array([each["features"] for each in self.view(eye, samples, part == "crop")])
        if not self.experiment.gist_feature:
            return features
        gists = [[each.gist == gist for gist in self.corpus.gists] for each in samples]
        return np.column_stack([features, gists])

    def _as_model(self, areas: GlobalPass, readout: Classifier) -> Model:
        unused = Windows(areas.area1, areas.area2, readout, 16, ((1, 1),), False, 0, 0.5)
        second, sizes = replace(areas, readout=readout), np.array([[areas.size]])
        return christen(
            Model(
                (self._name,), 1, False, 1.0, 0, sizes, unused, second, 0.5, Version("", 0), "sieve"
            )
        )
