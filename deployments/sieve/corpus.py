"""Finding pictures by what they hold, screening them, and dealing them out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from foveate.deployments.sieve.experiment import Criteria, Experiment, Query, Side
from foveate.operators.detections import Floats, extents
from foveate.operators.labels import read_labels
from foveate.operators.labels.dataset import LabelledImage
from foveate.operators.labels.pixels import Still
from foveate.operators.sources.pictures import picture_size
from foveate.stream.protocols import InputError


@dataclass(frozen=True, eq=False)
class Sample:
    """A picture, with one of its objects."""

    image: LabelledImage
    """With the positive objects alone, as class 0."""
    size: tuple[int, int]
    crop: Floats
    gist: str
    name: str


class Split(NamedTuple):
    """Positive samples come first in each."""

    train: list[Sample]
    test: list[Sample]


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.casefold())]


def _is_a(name: str, wanted: str) -> bool:
    """Both "cars" and "car occluded" are a "car"; "carpet" is not."""
    return set(_words(wanted)) <= set(_words(name))


class Corpus:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self.labels = read_labels(experiment.corpus, by_folder=True)
        self.positives = self._screened(self._candidates(experiment.positive, positive=True))
        self.negatives = self._screened(self._candidates(experiment.negative, positive=False))
        self.gists = sorted({sample.gist for sample in (*self.positives, *self.negatives)})

    def split(self, run: int) -> Split:
        """No picture is on two sides, or twice on one."""
        experiment = self._experiment
        rng = np.random.default_rng([experiment.seed, run])
        positive = self._deal(self.positives, experiment.positive, "positive", rng)
        negative = self._deal(self.negatives, experiment.negative, "negative", rng)
        return Split(positive.train + negative.train, positive.test + negative.test)

    def _gist(self, image: LabelledImage) -> str:
        """The first gist that names one of the picture's folders, or else its own folder."""
        root = self._experiment.corpus.resolve()
        folders = image.path.resolve().parent
        named = [part for part in folders.parts if part not in root.parts]
        for gist, scenes in self._experiment.gists.items():
            if any(_is_a(folder, scene) for folder in named for scene in (gist, *scenes)):
                return gist
        return folders.name

    def _candidates(self, query: Query, positive: bool) -> Iterable[Sample]:
        target = self._experiment.positive
        for image in self.labels.images:
            names, gist = [self.labels.names[index] for index in image.classes], self._gist(image)
            targets = np.array(
                [any(_is_a(n, each) for each in target.objects) for n in names], bool
            )
            is_positive = targets.any() if target.objects else gist == target.gist
            if is_positive != positive or query.gist not in (None, gist):
                continue
            size = picture_size(image.path) if image.frame is not None else Still.of(image).size
            only = replace(
                image, boxes=image.boxes[targets], classes=np.zeros(targets.sum(), np.int64)
            )
            for name, box in zip(names, image.boxes, strict=True):
                for wanted in [each for each in query.objects or [""] if _is_a(name, each)][:1]:
                    yield Sample(only, size, box, gist, wanted)
            if not (names or query.objects):
                yield Sample(only, size, np.array([0, 0, *size], float), gist, "")

    def _screened(self, candidates: Iterable[Sample]) -> list[Sample]:
        samples = list(candidates)
        return [
            s
            for s, kept in zip(samples, _meets(self._experiment.keep, samples), strict=True)
            if kept
        ]

    def _deal(
        self, samples: list[Sample], side: Side, title: str, rng: np.random.Generator
    ) -> Split:
        shuffled = (samples[index] for index in rng.permutation(len(samples)))
        by_picture = {(each.image.path, each.image.frame): each for each in shuffled}
        pool = list(by_picture.values())
        pool = [pool[index] for index in rng.permutation(len(pool))]
        if len(pool) < side.train + side.test:
            raise InputError(
                f"{self._experiment.corpus}: {len(pool)} pictures suit `{title}`, "
                f"which asks for {side.train} + {side.test}"
            )
        # The names take turns, so that each has an even share for as long as it lasts.
        counters = defaultdict[str, Iterator[int]](count)
        turns = [next(counters[each.name]) for each in pool]
        even = [pool[index] for index in np.argsort(turns, kind="stable")]
        return Split(even[: side.train], even[side.train : side.train + side.test])


def _meets(criteria: Criteria, samples: list[Sample]) -> list[bool]:
    if not samples:
        return []
    pictures, boxes = (
        np.array([each.size for each in samples]),
        np.array([each.crop for each in samples]),
    )
    crops, spare = extents(boxes), (100 - criteria.aspect_percentile) / 2
    tests = [
        (pictures.prod(axis=1), criteria.image_area),
        (crops.min(axis=1), criteria.crop_edge),
        (crops.max(axis=1), criteria.crop_edge),
        (crops.prod(axis=1) / pictures.prod(axis=1), criteria.crop_share),
        (
            np.c_[boxes[:, :2], pictures - boxes[:, 2:]].min(axis=1).clip(0),
            (criteria.border, np.inf),
        ),
    ]
    for shapes in (pictures, crops):
        aspects = shapes[:, 0] / shapes[:, 1]
        tests.append((aspects, tuple(np.percentile(aspects, [spare, 100 - spare]))))
    kept: list[bool] = np.all(
        [(low <= x) & (x <= high) for x, (low, high) in tests], axis=0
    ).tolist()
    return kept
