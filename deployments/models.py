"""Opening models, and saying what a model, an input or this machine is."""

from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from foveate.operators.cortex.model import Model
from foveate.operators.cortex.modelfile import MODEL_FILE, load_model

Location: TypeAlias = str | PathLike[str]

MODEL_SUFFIX = ".fov"


def load(model: Model | Location) -> Model:
    """Open a model file. A model that is open already is returned as it is."""
    return model if isinstance(model, Model) else load_model(Path(model))


def info(subject: Model | Location | None = None) -> dict[str, Any]:
    """Facts about a model or an input, or with no argument about this installation."""
    if subject is None:
        return _installation()
    if isinstance(subject, Model):
        return _model(subject)
    path = Path(subject)
    if path.suffix.lower() == MODEL_SUFFIX or MODEL_FILE.recognises(path):
        return _model(load(path))
    from foveate.operators.sources import describe

    return describe(str(subject))


def _model(model: Model) -> dict[str, Any]:
    first, second = model.first, model.second
    area = sum((model.step * 2**octave) ** -2 for octave in range(model.bands))
    facts = {
        "kind": "model",
        "version": str(model.version),
        "recipe": model.recipe,
        "classes": list(model.names),
        "median size in pixels": np.median(model.sizes, axis=1).round().tolist(),
        "bands": model.planes,
        "overhead": model.overhead,
        "scales": [round(1 / (model.step * 2**octave), 3) for octave in range(model.bands)],
        "threshold": model.threshold,
        "first pass cells": [layer.cells for layer in first.layers[:-1]],
        "second pass cells": [layer.cells for layer in second.hierarchy.layers[:-1]],
        "first pass operations a pixel": round(first.operations * area),
        "second pass operations a glance": round(
            second.hierarchy.operations * second.fovea.crop**2
        ),
    }
    if model.imagery.resolution:
        facts["metres a pixel"] = round(model.imagery.resolution, 4)
    if model.imagery.bands:
        facts["band names"] = [name or "?" for name in model.imagery.bands]
        facts["values"] = [f"{low:g} to {high:g}" for low, high in model.imagery.ranges] or "8 bits"
    if estimate := model.estimate:
        facts["held-back objects"] = estimate.objects
        facts["estimated precision"] = round(estimate.precision, 2)
        facts["estimated recall"] = round(estimate.recall, 2)
    return facts


def _installation() -> dict[str, Any]:
    from foveate.deployments.pipeline import usable_cores
    from foveate.operators.kernels import isa

    return {
        "kind": "installation",
        "version": version("foveate"),
        "cores": usable_cores(),
        "instruction set": isa.selected().name,
        "available": [path.name for path in isa.available()],
    }
