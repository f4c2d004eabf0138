"""The model file. Its layout is documented in docs/formats.md."""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from foveate.operators.archive import Archive, Arrays
from foveate.operators.cortex.heat import BOX_VALUES
from foveate.operators.cortex.imprints import Imprints
from foveate.operators.cortex.model import (
    Calibration,
    Estimate,
    Fovea,
    Hierarchy,
    Linear,
    Model,
    SecondPass,
)
from foveate.operators.imagery import Imagery
from foveate.operators.kernels.cells import Layer
from foveate.operators.kernels.retina import channels_for
from foveate.operators.plain import tupled
from foveate.stream.protocols import Version

MODEL_FILE = Archive("model", version=1)

_LAYER_ARRAYS = ("prototypes", "gain", "bias")
_LAYER_SETTINGS = ("response", "stride", "pool", "zero", "softness", "readout")
_PLAIN_FIELDS = ("planes", "overhead", "step", "bands", "threshold", "recipe")


def save_model(model: Model, path: Path) -> None:
    description, arrays = _take_apart(model)
    MODEL_FILE.write(path, {**description, "checksum": _checksum(description, arrays)}, arrays)


def load_model(path: Path) -> Model:
    with MODEL_FILE.read(path) as (description, arrays):
        stored = {key: description[key] for key in description.keys() - {"format", "checksum"}}
        if _checksum(stored, arrays) != description["checksum"]:
            raise ValueError("its checksum does not match")
        model = _put_together(description, arrays)
        for hierarchy in model.hierarchies:
            _check_wiring(hierarchy, model)
        return model


def christen(model: Model) -> Model:
    """Start a lineage, named after the model's own content: the same training, the same name."""
    unnamed = replace(model, version=Version("", 0))
    return replace(model, version=Version(_checksum(*_take_apart(unnamed))[:8], 0))


def _checksum(description: dict[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _take_apart(model: Model) -> tuple[dict[str, Any], Arrays]:
    second = model.second
    arrays: Arrays = {"sizes": model.sizes, "judge": second.judge.weights}
    if model.imprints:
        arrays |= {f"imprints.{key}": array for key, array in vars(model.imprints).items()}
    description: dict[str, Any] = {
        **{field: getattr(model, field) for field in _PLAIN_FIELDS},
        "names": model.names,
        "version": model.version,
        "estimate": model.estimate and asdict(model.estimate),
        "imagery": asdict(model.imagery),
        "fovea": asdict(second.fovea),
        "judge_intercept": second.judge.intercept,
    }
    for name, hierarchy, calibration in (
        ("first", model.first, model.first_calibration),
        ("second", second.hierarchy, second.calibration),
    ):
        description[name] = {
            "subcells": hierarchy.subcells,
            "calibration": asdict(calibration),
            "layers": [
                {key: getattr(layer, key) for key in _LAYER_SETTINGS} for layer in hierarchy.layers
            ],
        }
        for index, layer in enumerate(hierarchy.layers):
            arrays |= {f"{name}.{index}.{key}": getattr(layer, key) for key in _LAYER_ARRAYS}
    return description, arrays


def _put_together(description: dict[str, Any], arrays: Arrays) -> Model:
    def hierarchy(name: str) -> Hierarchy:
        layers = (
            Layer(**{key: arrays[f"{name}.{index}.{key}"] for key in _LAYER_ARRAYS}, **settings)
            for index, settings in enumerate(description[name]["layers"])
        )
        return Hierarchy(tuple(layers), description[name]["subcells"])

    imprints = {key[9:]: array for key, array in arrays.items() if key.startswith("imprints.")}
    return Model(
        imprints=Imprints(**imprints) if imprints else None,
        **{field: description[field] for field in _PLAIN_FIELDS},
        names=tuple(description["names"]),
        version=Version(*description["version"]),
        estimate=description["estimate"] and Estimate(**description["estimate"]),
        imagery=Imagery(**tupled(description.get("imagery", {}))),
        sizes=arrays["sizes"],
        first=hierarchy("first"),
        first_calibration=Calibration(**description["first"]["calibration"]),
        second=SecondPass(
            hierarchy("second"),
            Fovea(**description["fovea"]),
            Linear(arrays["judge"], description["judge_intercept"]),
            Calibration(**description["second"]["calibration"]),
        ),
    )


def _check_wiring(hierarchy: Hierarchy, model: Model) -> None:
    """The kernels check no bounds, so each layer must take just what the one before gives."""
    given = [channels_for(model.planes), *(layer.cells for layer in hierarchy.layers)]
    values = hierarchy.subcells**2 * (len(model.names) + BOX_VALUES)
    if given != [*(layer.channels for layer in hierarchy.layers), values]:
        raise ValueError("its layers do not fit together")
    if not (np.isfinite(model.step) and model.step > 0 and model.bands > 0):
        raise ValueError("its scale bands are impossible")
