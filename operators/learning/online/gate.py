"""The test that a model must pass before it takes another's place."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foveate.operators.cortex.blobs import suppress
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.stages import perceive
from foveate.operators.labels.dataset import Labels
from foveate.operators.learning.examples import Example
from foveate.operators.scoring import evaluate

ZOOMS = (1.0, 0.85, 1.18)
"""Each picture is seen at several scales, since there are few."""
CHANCE_AP, CHANCE_ERRORS = 0.01, 0.03
"""Differences this small, the second as a share of the objects, come of any change at all."""


@dataclass(frozen=True)
class Mark:
    ap50: float
    errors: int
    """Misses and false alarms at the model's threshold."""
    objects: int

    def shortfall(self, rival: "Mark", leeway: float = 1) -> str | None:
        """In what this is worse than its rival, if it is."""
        if self.ap50 < rival.ap50 - leeway * max(CHANCE_AP, 1 / max(self.objects, 1)):
            return "lower AP"
        if self.errors > rival.errors + leeway * max(CHANCE_ERRORS * self.objects, len(ZOOMS)):
            return "more errors"
        return None


def examine(model: Model, examples: list[Example]) -> Mark:
    """Score a model on the part of the examples that no later learning is fitted to."""
    held = [each.held_part() for each in examples if np.isfinite(each.held_from)] or examples
    found = [
        suppress(
            perceive(each.frame, Detector(replace(model, step=model.step / zoom), 0)).detections
        )
        for zoom in ZOOMS
        for each in held
    ]
    labels = Labels(Path(), model.names, tuple(each.labels for each in held) * len(ZOOMS))
    scores = evaluate(labels, found)
    point = scores.overall.at(model.threshold)
    return Mark(scores.ap50 or 0.0, point.misses + point.false_alarms, scores.overall.objects)
