"""Prototypes, a column for each cell, from floating point to int8."""

from typing import Any

import numpy as np

from foveate.operators.kernels.cells import BRIGHTEST, HEAVIEST_RUN, LONGEST_RUN, run_weights


def round_to(prototypes: Any, step: Any) -> Any:
    return np.rint(prototypes / step).clip(-BRIGHTEST, BRIGHTEST).astype(np.int8, "C")


def round_each(prototypes: Any) -> tuple[Any, Any]:
    """Each cell gets the finest step that holds it, and that lets AVX2 take its longest runs.

    Returns the whole numbers, and the steps.
    """
    steps = np.abs(prototypes).max(axis=0).clip(min=1e-12) / BRIGHTEST
    # Each of a lane's two weights in a group may round up by a half.
    steps = np.maximum(steps, run_weights(prototypes) / (HEAVIEST_RUN - LONGEST_RUN))
    return round_to(prototypes, steps), steps


def round_balanced(prototypes: Any) -> tuple[Any, Any]:
    """The same for prototypes that sum to zero, as their whole numbers then do."""
    steps = np.abs(prototypes).max(axis=0).clip(min=1e-12) / (BRIGHTEST - 1)
    exact = prototypes / steps
    low = np.floor(exact)
    turns = np.argsort(np.argsort(low - exact, axis=0, kind="stable"), axis=0)
    return (low + (turns < -low.sum(axis=0))).astype(np.int8, "C"), steps
