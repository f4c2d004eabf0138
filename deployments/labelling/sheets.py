"""The objects marked on each picture, saved as COCO, or for rasters on the map as GeoJSON."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from foveate.deployments.service.kinds import Settings
from foveate.operators.atomic import write_whole
from foveate.operators.geography import WGS84, from_pixels, to_pixels
from foveate.operators.labels.writing import Mark, Marks, as_coco
from foveate.operators.learning.online.corrections import Box
from foveate.operators.sources.pictures import open_scene
from foveate.stream.protocols import InputError

SIGNATURE = "foveate label"
"""Another tool's file may hold what saving would lose, so only our own are taken up."""


class Marked(Settings):
    box: Box
    label: Annotated[
        str, Field(pattern=r"^[^\x00-\x20\x7f]([^\x00-\x1f\x7f]{0,98}[^\x00-\x20\x7f])?$")
    ]


@dataclass(eq=False)
class Sheet:
    path: Path
    objects: list[Marked] | None = None
    """None until someone has marked the picture, or said that it is empty."""

    @cached_property
    def size(self) -> tuple[int, int]:
        return open_scene(self.path).size


def save(sheets: list[Sheet], output: Path) -> None:
    done = [sheet for sheet in sheets if sheet.objects is not None]
    names = {sheet: os.path.relpath(sheet.path, output.parent) for sheet in done}
    content = _as_geojson(names) if output.suffix.lower() == ".geojson" else _as_coco(names)
    write_whole(output, json.dumps(content, indent=1).encode())


def load(sheets: list[Sheet], output: Path) -> list[Sheet]:
    """With the objects that `output` holds, and any further pictures that it names."""
    if not output.exists():
        return sheets
    by_path = {sheet.path.resolve(): sheet for sheet in sheets}
    try:
        content = json.loads(output.read_bytes())
        if SIGNATURE not in (content.get("name"), content.get("info", {}).get("description")):
            raise InputError(f"{output}: another tool wrote it; choose another file with -o")
        read = _from_geojson if "features" in content else _from_coco
        for name, objects in read(content, output.parent).items():
            path = (output.parent / name).resolve()
            by_path.setdefault(path, Sheet(path)).objects = objects
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{output}: cannot be taken up ({error!r:.80})") from None
    return list(by_path.values())


def _as_coco(names: dict[Sheet, str]) -> dict[str, Any]:
    pictures = {
        number: Marks(name, sheet.size, [Mark(m.box, m.label) for m in sheet.objects or ()])
        for number, (sheet, name) in enumerate(names.items(), 1)
    }
    classes = sorted({mark.label for picture in pictures.values() for mark in picture.marks})
    return {"info": {"description": SIGNATURE}, **as_coco(pictures, classes)}


def _from_coco(content: dict[str, Any], _: Path) -> dict[str, list[Marked]]:
    classes = {each["id"]: each["name"] for each in content["categories"]}
    objects: dict[int, list[Marked]] = {image["id"]: [] for image in content["images"]}
    for each in content["annotations"]:
        x, y, width, height = each["bbox"]
        mark = Marked(box=(x, y, x + width, y + height), label=classes[each["category_id"]])
        objects[each["image_id"]].append(mark)
    return {image["file_name"]: objects[image["id"]] for image in content["images"]}


def _as_geojson(names: dict[Sheet, str]) -> dict[str, Any]:
    features = []
    for sheet, name in names.items():
        georeference = open_scene(sheet.path).georeference
        assert georeference is not None
        for each in sheet.objects or ():
            corners = np.take(each.box, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]).astype(float)
            ring = from_pixels(corners, georeference).round(9).tolist()
            geometry = {"type": "Polygon", "coordinates": [ring]}
            properties = {"label": each.label, "scene": name}
            features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return {"type": "FeatureCollection", "name": SIGNATURE, "features": features}


def _from_geojson(content: dict[str, Any], folder: Path) -> dict[str, list[Marked]]:
    objects: dict[str, list[Marked]] = {}
    names = {feature["properties"]["scene"] for feature in content["features"]}
    scenes = {name: open_scene(folder / name) for name in names}
    for feature in content["features"]:
        scene = scenes[name := feature["properties"]["scene"]]
        assert scene.georeference is not None
        ring = np.array(feature["geometry"]["coordinates"][0], float)
        pixels = to_pixels(ring, WGS84, scene.georeference, scene.size).round(1)
        x0, y0, x1, y1 = np.r_[pixels.min(axis=0), pixels.max(axis=0)].tolist()
        mark = Marked(box=(x0, y0, x1, y1), label=feature["properties"]["label"])
        objects.setdefault(name, []).append(mark)
    return objects
