"""IT: from C2 features, (rows, features), to a logit for each class."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats

DECIMALS = 6
"""A matrix product's last bits depend on how many rows it has. Results must not."""
SHARPNESS = 12.0


@dataclass(frozen=True)
class Svm:
    """Linear, as scikit-learn fitted it, with the scaling of features and scores folded in."""

    weights: Floats
    intercepts: Floats

    def __call__(self, features: NDArray[Any]) -> Floats:
        logits: Floats = (features @ self.weights + self.intercepts).round(DECIMALS)
        return logits


@dataclass(frozen=True)
class Neighbours:
    """A class gets a positive logit if the nearest example is one of its own."""

    examples: Floats
    classes: NDArray[np.int64]
    """-1 for background."""
    count: int

    def __call__(self, features: NDArray[Any]) -> Floats:
        squares = (self.examples**2).sum(axis=1) - 2 * features @ self.examples.T
        distances = np.sqrt((squares + (features**2).sum(axis=1, keepdims=True)).clip(min=1e-9))
        far = 2 * distances.max(initial=1)
        own, other = (
            np.column_stack(
                [
                    distances[:, side(self.classes, n)].min(axis=1, initial=far)
                    for n in range(self.count)
                ]
            )
            for side in (np.equal, np.not_equal)
        )
        logits: Floats = (SHARPNESS * (other - own) / (other + own)).round(DECIMALS)
        return logits


Classifier: TypeAlias = Svm | Neighbours
