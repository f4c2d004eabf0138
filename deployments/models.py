"""Opening models, and saying what a model, an input or this machine is."""

from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from foveate.operators.atomic import write_whole
from foveate.operators.cortex.model import Model, SecondPass
from foveate.operators.cortex.modelfile import MODEL_FILE, load_model
from foveate.stream.protocols import InputError

Location: TypeAlias = str | PathLike[str]

MODEL_SUFFIX = ".fov"


def load(model: Model | Location) -> Model:
    """Open a model file. A model that is open already is returned as it is."""
    return model if isinstance(model, Model) else load_model(Path(model))


def export(model: Model | Location, output: Location, int8: bool = False) -> None:
    """Write a model's first pass, with its retina, as an ONNX file."""
    from foveate.operators.cortex.exporting import to_onnx

    if Path(output).suffix.lower() != ".onnx":
        raise InputError(f"{output}: must end in .onnx")
    write_whole(Path(output), to_onnx(load(model), int8).SerializeToString())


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
        "first pass cells": first.cells,
        "second pass cells": second.cells,
        "first pass operations a pixel": round(first.operations * area),
    }
    if isinstance(second, SecondPass):
        glance = second.hierarchy.operations * second.fovea.crop**2
        facts["second pass operations a glance"] = round(glance)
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
    from foveate.deployments.placement import usable_cores
    from foveate.operators.kernels import isa

    return {
        "kind": "installation",
        "version": version("foveate"),
        "cores": usable_cores(),
        "instruction set": isa.selected().name,
        "available": [path.name for path in isa.available()],
    }
