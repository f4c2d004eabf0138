"""Reading back the map layers that were written: each scene's objects, and the ground it saw."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from foveate.operators.detections import Floats
from foveate.operators.layers import Layer, Shapes
from foveate.operators.sinks.geopackage import BUSY_SECONDS, copy_database
from foveate.stream.protocols import InputError


@dataclass(frozen=True)
class Sighting:
    """One scene, in longitude and latitude."""

    source: str
    time: str | None
    complete: bool
    observed: BaseGeometry
    shapes: Shapes
    labels: NDArray[Any]
    scores: Floats


def read_sightings(paths: Sequence[Path]) -> list[Sighting]:
    """The last reading of each scene, but never a partial one in place of a whole one."""
    latest: dict[str, Sighting] = {}
    for scene in (scene for path in paths for scene in _read(path)):
        if scene.complete or scene.source not in latest or not latest[scene.source].complete:
            latest[scene.source] = scene
    return list(latest.values())


def _read(path: Path) -> Iterator[Sighting]:
    suffix = path.suffix.lower()
    if suffix not in (".gpkg", ".geojson"):
        raise InputError(f"{path}: counting needs .gpkg or .geojson, which record the ground seen")
    if suffix == ".gpkg":
        key, (scenes, objects) = "scene", _packaged(path)
    else:
        key, scenes, objects = "source", _listed(path), Layer.read(path)
    owners, labels, scores = (
        objects.field(name) if len(objects.shapes) else np.empty(0)
        for name in (key, "label", "score")
    )
    by_scene = defaultdict(list)
    for row, owner in enumerate(owners.tolist()):
        by_scene[owner].append(row)
    for scene in scenes:
        rows = by_scene[scene[key]]
        facts = scene["source"], scene["time"], bool(scene["complete"]), scene["observed"]
        yield Sighting(*facts, objects.shapes[rows], labels[rows], scores[rows])


def _packaged(path: Path) -> tuple[list[dict[str, Any]], Layer]:
    """From a snapshot, since a feed may be writing to it."""
    with TemporaryDirectory() as folder:
        snapshot, address = Path(folder, path.name), f"{path.absolute().as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(address, BUSY_SECONDS, uri=True)) as database:
                database.execute("SELECT 1 FROM scenes, objects LIMIT 0")
                copy_database(database, snapshot)
        except sqlite3.Error as error:
            raise InputError(f"{path}: cannot be read as a layer of `detect` ({error})") from None
        layer, objects = Layer.read(snapshot, "scenes"), Layer.read(snapshot, "objects")
    columns = {name: layer.field(name).tolist() for name in ("scene", "source", "time", "complete")}
    columns["observed"] = [shape or shapely.Polygon() for shape in layer.shapes]
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ], objects


def _listed(path: Path) -> list[dict[str, Any]]:
    try:
        scenes = json.loads(path.read_bytes())["scenes"]
        return [
            {name: scene[name] for name in ("source", "time", "complete")}
            | {"observed": shapely.from_geojson(json.dumps(scene["observed"]))}
            for scene in scenes
        ]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, shapely.errors.GEOSException) as error:
        raise InputError(f"{path}: has no list of scenes, as the layers of `detect` do") from error
