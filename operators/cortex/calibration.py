"""From a pass's evidence for an object to the probability that it is one."""

from dataclasses import dataclass

import numpy as np

from foveate.operators.detections import Floats, sigmoid


@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, evidence: Floats) -> Floats:
        return sigmoid(self.slope * evidence + self.intercept)

    def evidence_for(self, probability: float) -> float:
        return (float(np.log(probability / (1 - probability))) - self.intercept) / self.slope
