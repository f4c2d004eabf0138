"""The detections most worth a person's look: those nearest the threshold, on either side."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from foveate.operators.cortex.blobs import suppress
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.stages import perceive
from foveate.operators.detections import Floats, extents, iou
from foveate.operators.frame import Frame
from foveate.operators.learning.online.corrections import LEAST_SIDE, Correction

KEPT, REMEMBERED = 50, 500
DOUBTFUL = (0.15, 0.85)
SAME_PLACE = 0.4

_numbers = count(1)


@dataclass(frozen=True)
class Doubt:
    id: int
    score: float
    guess: Correction
    """What the model would say if it had to say something."""


class Doubts:
    """A parked object is asked about once, however many frames show it."""

    def __init__(self) -> None:
        self.open: list[Doubt] = []
        self._places: dict[str, Floats] = {}

    def consider(self, frame: Frame, model: Model) -> None:
        found = suppress(perceive(frame, Detector(model, DOUBTFUL[0])).detections)
        asked = self._places.get(frame.place.source, np.empty((0, 4)))
        new = iou(found.boxes[:, None], asked).max(axis=1, initial=0) < SAME_PLACE
        whole = (extents(found.boxes) >= LEAST_SIDE).all(axis=1)
        found = found[new & whole & (found.scores < DOUBTFUL[1])]
        found = found[np.argsort(np.abs(found.scores - model.threshold))[:KEPT]]
        self._places = {frame.place.source: np.r_[asked, found.boxes][-REMEMBERED:]}
        boxes = (found.boxes - frame.place.origin * 2).tolist()
        doubts = [
            Doubt(next(_numbers), score, Correction.cut(frame.picture, model, tuple(box), label))
            for box, score, label in zip(boxes, found.scores.tolist(), found.labels, strict=True)
        ]
        self.open = sorted([*self.open, *doubts], key=lambda d: abs(d.score - model.threshold))[
            :KEPT
        ]

    def settle(self, number: int) -> None:
        self.open = [doubt for doubt in self.open if doubt.id != number]
