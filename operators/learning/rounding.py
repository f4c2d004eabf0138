"""Prototypes, a column for each cell, from floating point to int8."""

from typing import Any

import numpy as np

from foveate.operators.kernels.cells import BRIGHTEST


def round_to(prototypes: Any, step: Any) -> Any:
    return np.rint(prototypes / step).clip(-BRIGHTEST, BRIGHTEST).astype(np.int8, "C")


def round_each(prototypes: Any) -> tuple[Any, Any]:
    """Each cell gets the finest step that holds it. Returns the whole numbers, and the steps."""
    steps = np.abs(prototypes).max(axis=0).clip(min=1e-12) / BRIGHTEST
    return round_to(prototypes, steps), steps
