"""What is learned by running the model on its own examples: mistakes, a judge, and calibration."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from foveate.operators.cortex.blobs import suppress
from foveate.operators.cortex.calibration import Calibration
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.glances import scrutinise
from foveate.operators.cortex.model import Estimate, Linear, Model
from foveate.operators.cortex.settling import settle
from foveate.operators.cortex.stages import attend
from foveate.operators.detections import Detections, Floats, centres, iou
from foveate.operators.labels.dataset import Labels
from foveate.operators.learning.examples import Example
from foveate.operators.learning.framing import Spots
from foveate.operators.learning.lessons import Mistakes
from foveate.operators.scoring import Ranking, evaluate

SURVEYED_PIXELS = 20e6
"""Of the finest band, in one survey, so that many pictures do not slow training."""
MISTAKES_KEPT = 150
HIT_OVERLAP, MISTAKE_OVERLAP, STRANGER_OVERLAP = 0.5, 0.3, 0.15
CONVINCING = 0.1
"""The quantile of the labelled objects' evidence above which a label is taken to be missing."""
LEAST_CONVINCING = 0.0
JUDGED_CROPS = 2000
JUDGE_FREEDOM = 0.4
"""scikit-learn's C."""
LEAST_HELD_BACK = 10
"""With fewer objects than this, an estimate says more of chance than of the model."""
USUAL = Calibration(slope=3.0, intercept=0.0)
USUAL_WEIGHT = 40.0
"""How many held-back detections it takes to outweigh what is usual for the recipe."""


@dataclass(frozen=True)
class Sighting:
    """The first pass's candidates in the part of one example that may be learned from."""

    example: int
    candidates: Detections
    overlaps: Floats
    """Each candidate's best IoU with a labelled box."""


def survey(model: Model, examples: list[Example], rng: np.random.Generator) -> list[Sighting]:
    """Run the first pass over the examples, at a slightly other scale each time."""
    detector = Detector(replace(model, step=model.step * 2 ** rng.uniform(-0.4, 0.4)), 0)
    sightings, pixels = [], 0.0
    for index in rng.permutation(len(examples)).tolist():
        example = examples[index]
        if example.held_from == 0 or pixels > SURVEYED_PIXELS:
            continue
        pixels += np.prod(example.picture.size) / model.step**2
        found = attend(example.frame, detector).candidates
        middles = centres(found.boxes)
        found = found[example.teaches(middles)]
        sightings.append(Sighting(index, found, _best_overlaps(found.boxes, example)))
    return sightings


def worst_mistakes(sightings: list[Sighting]) -> Mistakes:
    """The strongest candidates that no label accounts for.

    One that is as convincing as the labelled objects more likely shows a missing label. Teaching it
    as background, and over and over, would teach the model to miss its like.
    """
    found = Detections.join([each.candidates for each in sightings])
    overlaps = np.concatenate([each.overlaps for each in sightings])
    owners = np.concatenate([np.full(len(each.overlaps), each.example) for each in sightings])
    hits = found.scores[overlaps >= HIT_OVERLAP]
    convincing = max(np.quantile(hits, CONVINCING), LEAST_CONVINCING) if len(hits) else np.inf
    unlabelled = (overlaps < STRANGER_OVERLAP) & (found.scores > convincing)
    wrong = np.flatnonzero((overlaps < MISTAKE_OVERLAP) & ~unlabelled)
    worst = wrong[np.argsort(-found.scores[wrong], kind="stable")[:MISTAKES_KEPT]]
    return Mistakes(*(Spots(owners[rows], found.boxes[rows]) for rows in (worst, unlabelled)))


def fit_judge(model: Model, examples: list[Example], sightings: list[Sighting]) -> Linear:
    """A classifier of global C2, fitted to the crops that the first pass attends to."""
    features, right = [np.empty((0, len(model.tuned_second.judge.weights)))], [np.empty(0, bool)]
    for sighting in sightings:
        example = examples[sighting.example]
        some = sighting.candidates[: -(-JUDGED_CROPS // len(sightings))]
        if len(some):
            seen = scrutinise(example.pyramid, some, model)
            features.append(seen.c2)
            right.append(_best_overlaps(seen.boxes, example) >= HIT_OVERLAP)
    answers = np.concatenate(right)
    if len(np.unique(answers)) < 2:
        return model.tuned_second.judge
    fitted = LogisticRegression(C=JUDGE_FREEDOM, class_weight="balanced", max_iter=500)
    fitted.fit(np.concatenate(features), answers)
    return Linear(fitted.coef_[0], float(fitted.intercept_[0]))


def calibrate(model: Model, examples: list[Example]) -> Model:
    """Make scores probabilities, choose the threshold and measure it, on what was held back."""
    held = [example.held_part() for example in examples if np.isfinite(example.held_from)]
    if not held:
        return replace(
            model, first_calibration=USUAL, second=replace(model.second, calibration=USUAL)
        )
    attended = [attend(example.frame, Detector(model, 0)) for example in held]
    verified = [suppress(settle(each.percept, each.candidates, model)) for each in attended]
    labels = Labels(Path(), model.names, tuple(example.labels for example in held))
    first = evaluate(labels, [each.candidates for each in attended]).overall
    both = evaluate(labels, verified).overall
    calibration = _fit_calibration(both)
    both = replace(both, scores=calibration(both.scores))
    # For calibrated scores, F1 is greatest at a threshold of half that F1.
    threshold = round(max(both.best().f1 / 2, 0.3), 2)
    point = both.at(threshold)
    enough = both.objects >= LEAST_HELD_BACK
    return replace(
        model,
        threshold=threshold if model.bands else 0,
        estimate=Estimate(point.precision, point.recall, both.objects) if enough else None,
        first_calibration=_fit_calibration(first),
        second=replace(model.second, calibration=calibration),
    )


def _fit_calibration(ranking: Ranking) -> Calibration:
    """Platt's scaling, with made-up detections that follow `USUAL` to steady a fit to few."""
    counted = ranking.hits[0] | ranking.false_alarms[0]
    usual = np.linspace(-1.5, 1.5, 13)
    share = USUAL(usual)
    fitted = LogisticRegression(C=1e4).fit(
        np.concatenate([ranking.scores[counted], usual, usual])[:, None],
        np.concatenate([ranking.hits[0, counted], np.ones_like(usual), np.zeros_like(usual)]),
        np.concatenate(
            [np.ones(counted.sum()), np.r_[share, 1 - share] * USUAL_WEIGHT / len(usual)]
        ),
    )
    if fitted.coef_[0, 0] <= 0:
        return USUAL
    return Calibration(float(fitted.coef_[0, 0]), float(fitted.intercept_[0]))


def _best_overlaps(boxes: Floats, example: Example) -> Floats:
    overlaps: Floats = iou(boxes[:, None], example.labels.boxes).max(axis=1, initial=0)
    return overlaps
