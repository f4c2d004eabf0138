"""The model file. Its layout is documented in docs/formats.md."""

import hashlib
import json
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from foveate.operators.archive import Archive, Arrays
from foveate.operators.cortex.calibration import Calibration
from foveate.operators.cortex.classic.areas import Column, Dictionary, GaborBank
from foveate.operators.cortex.classic.classifiers import Neighbours, Svm
from foveate.operators.cortex.classic.crops import GlobalPass
from foveate.operators.cortex.classic.windows import Windows
from foveate.operators.cortex.imprints import Imprints
from foveate.operators.cortex.model import Estimate, Fovea, Hierarchy, Linear, Model, SecondPass
from foveate.operators.imagery import Imagery
from foveate.operators.kernels.cells import Layer
from foveate.operators.kernels.readout import BOX_VALUES
from foveate.operators.kernels.retina import channels_for
from foveate.stream.protocols import Version

MODEL_FILE = Archive("model", version=1)

_PARTS: dict[str, Any] = {
    part.__name__: part
    for part in (
        *(Model, Estimate, Imagery, Calibration, Layer),
        *(Hierarchy, SecondPass, Fovea, Linear, Imprints),
        *(Windows, GlobalPass, GaborBank, Column, Dictionary, Svm, Neighbours),
    )
}
"""All that a file can hold. Their names, and their fields' names, are part of the format."""


def save_model(model: Model, path: Path) -> None:
    description, arrays = _take_apart(model)
    MODEL_FILE.write(
        path, {"model": description, "checksum": _checksum(description, arrays)}, arrays
    )


def load_model(path: Path) -> Model:
    with MODEL_FILE.read(path) as (description, arrays):
        if _checksum(description["model"], arrays) != description["checksum"]:
            raise ValueError("its checksum does not match")
        if not isinstance(model := _built(description["model"], arrays), Model):
            raise TypeError("it holds no model")
        _check_wiring(model)
        return replace(model, version=Version(*model.version))


def christen(model: Model) -> Model:
    """Start a lineage, named after the model's own content: the same training, the same name."""
    unnamed = replace(model, version=Version("", 0))
    return replace(model, version=Version(digest(unnamed)[:8], 0))


def digest(part: object) -> str:
    """Of a model, or of any part of one."""
    return _checksum(*_take_apart(part))


def _checksum(description: Any, arrays: Arrays) -> str:
    total = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name in sorted(arrays):
        total.update(arrays[name].tobytes())
    return total.hexdigest()


def _take_apart(whole: object) -> tuple[Any, Arrays]:
    arrays: Arrays = {}

    def described(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name[1:]] = value
            return {"tensor": name[1:]}
        if isinstance(value, tuple):
            return [described(each, f"{name}.{index}") for index, each in enumerate(value)]
        if type(value).__name__ in _PARTS:
            keys = (field.name for field in fields(value) if field.init)
            own = {key: described(getattr(value, key), f"{name}.{key}") for key in keys}
            return {"part": type(value).__name__, **own}
        return value

    return described(whole, ""), arrays


def _built(description: Any, arrays: Arrays) -> Any:
    if isinstance(description, list):
        return tuple(_built(each, arrays) for each in description)
    if not isinstance(description, dict):
        return description
    if "tensor" in description:
        return arrays[description["tensor"]]
    own = {key: _built(each, arrays) for key, each in description.items() if key != "part"}
    return _PARTS[description["part"]](**own)


def _check_wiring(model: Model) -> None:
    """Each layer must take just what the one before gives."""
    for hierarchy in model.hierarchies:
        given = [channels_for(model.planes), *(layer.cells for layer in hierarchy.layers)]
        values = hierarchy.subcells**2 * (len(model.names) + BOX_VALUES)
        if given != [*(layer.channels for layer in hierarchy.layers), values]:
            raise ValueError("its layers do not fit together")
    if not (np.isfinite(model.step) and model.step > 0 and model.bands >= 0):
        raise ValueError("its scale bands are impossible")
