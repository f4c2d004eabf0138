"""A result as JSON, for an operator that holds it over a commit."""

import base64
import io
from dataclasses import asdict
from typing import Any

import numpy as np

from foveate.operators.detections import Detections
from foveate.operators.frame import Attention, Georeference, Place, Result
from foveate.operators.plain import tupled
from foveate.stream.protocols import State


def to_state(tile: Result) -> State:
    found, attention = tile.detections, tile.attention
    return {
        "place": asdict(tile.place),
        "model": tile.model,
        "unverified": tile.unverified,
        "names": found.names,
        "columns": [_pack(column) for column in (found.boxes, found.scores, found.classes)],
        "crops": None if found.crops is None else [_text(crop) for crop in found.crops],
        "attention": attention and [_pack(attention.heat), attention.cell, attention.origin],
        "observed": tile.observed and _text(tile.observed),
    }


def from_state(state: State) -> Result:
    place = tupled(state["place"])
    place["georeference"] = place["georeference"] and Georeference(**place["georeference"])
    boxes, scores, classes = map(_unpack, state["columns"])
    crops, attention = state["crops"], state["attention"]
    if crops is not None:
        crops = np.array([base64.b64decode(crop) for crop in crops], object)
    return Result(
        Place(**place),
        Detections(boxes, scores, classes, tuple(state["names"]), crops),
        state["model"],
        state["unverified"],
        attention and Attention(_unpack(attention[0]), attention[1], tuple(attention[2])),
        observed=state["observed"] and base64.b64decode(state["observed"]),
    )


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _pack(array: np.ndarray) -> str:
    np.savez_compressed(file := io.BytesIO(), array=array)
    return _text(file.getvalue())


def _unpack(text: str) -> Any:
    return np.load(io.BytesIO(base64.b64decode(text)))["array"]
