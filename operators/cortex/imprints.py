"""Corrections that a model has not been tuned on, held as imprinted cells over its second pass."""

from dataclasses import dataclass

import numpy as np

from foveate.operators.detections import Floats
from foveate.operators.picture import Bytes


@dataclass(frozen=True)
class Imprints:
    usual: Bytes
    """(features,): the look of an average crop, from which the others are measured."""
    looks: Bytes
    """(cells, features): the crops that the model had wrong."""
    changes: Floats
    """(cells, classes + 4): to each class's evidence, and to a box's edges in shares of it."""
    widths: Floats
    """(cells,): how unlike its own crop another may be, as 1 - cosine. The fall beyond is steep,
    because the faint answers of many cells would add up on plain background."""

    def responses(self, looks: Bytes) -> Floats:
        """(crops, cells), from 0 to 1."""
        # Whole numbers, so that the product's rounding cannot depend on how many rows there are.
        seen, known = (each.astype(np.float64) - self.usual for each in (looks, self.looks))
        lengths = np.sqrt(np.outer((seen**2).sum(axis=1), (known**2).sum(axis=1)) + 1)
        responses: Floats = np.exp(-(((1 - seen @ known.T / lengths) / self.widths) ** 2))
        return responses

    def __call__(self, looks: Bytes) -> Floats:
        change: Floats = (self.responses(looks)[..., None] * self.changes).sum(axis=1)
        return change
