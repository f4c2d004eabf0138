"""After the lanes: the results of a scene's tiles become one, with each object in it once."""

import base64
import io
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from foveate.operators.cortex.blobs import suppress
from foveate.operators.detections import Detections
from foveate.operators.frame import Attention, Georeference, Place, Result
from foveate.stream.protocols import State


class Seams:
    """An `Operator`. A whole frame is a scene of one tile."""

    def __init__(self) -> None:
        self._tiles: list[Result] = []
        self._saved: list[State] = []

    def process(self, result: Result) -> Iterator[Result]:
        if self._tiles and self._tiles[0].place.source != result.place.source:
            yield from self.finish()
        self._tiles.append(result)
        if result.place.ends_scene:
            yield from self.finish()

    def finish(self) -> Iterator[Result]:
        tiles, self._tiles, self._saved = self._tiles, [], []
        if tiles:
            yield merge(tiles)

    def save(self) -> State:
        self._saved += map(_to_state, self._tiles[len(self._saved) :])
        return list(self._saved)

    def restore(self, state: State) -> None:
        self._saved = list(state or ())
        self._tiles = list(map(_from_state, self._saved))


def merge(tiles: list[Result]) -> Result:
    place, maps = tiles[0].place, [tile.attention for tile in tiles if tile.attention]
    return Result(
        replace(place, origin=(0, 0), core=(0, 0, *place.scene_size)),
        suppress(Detections.join([tile.detections for tile in tiles])),
        tiles[0].model,
        sum(tile.unverified for tile in tiles),
        _mosaic(maps, place) if maps else None,
    )


def _mosaic(maps: list[Attention], place: Place) -> Attention:
    cell = maps[0].cell
    heat = np.zeros(np.ceil(np.divide(place.scene_size, cell)).astype(int)[::-1], np.uint8)
    for part in maps:
        (x, y), (height, width) = part.origin, part.heat.shape
        heat[y : y + height, x : x + width] = part.heat
    return Attention(heat, cell)


def _to_state(tile: Result) -> State:
    found, attention = tile.detections, tile.attention
    return {
        "place": asdict(tile.place),
        "model": tile.model,
        "unverified": tile.unverified,
        "names": found.names,
        "columns": [_pack(column) for column in (found.boxes, found.scores, found.classes)],
        "crops": None if found.crops is None else [_text(crop) for crop in found.crops],
        "attention": attention and [_pack(attention.heat), attention.cell, attention.origin],
    }


def _from_state(state: State) -> Result:
    def tupled(fields: dict[str, Any]) -> dict[str, Any]:
        return {
            key: tuple(each) if isinstance(each, list) else each for key, each in fields.items()
        }

    place = tupled(state["place"])
    place["georeference"] = place["georeference"] and Georeference(**tupled(place["georeference"]))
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
    )


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _pack(array: np.ndarray) -> str:
    np.savez_compressed(file := io.BytesIO(), array=array)
    return _text(file.getvalue())


def _unpack(text: str) -> Any:
    return np.load(io.BytesIO(base64.b64decode(text)))["array"]
