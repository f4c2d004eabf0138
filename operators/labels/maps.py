"""Map layers: GeoJSON, GeoPackage and Shapefile, in any coordinate system, on any rasters."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from foveate.operators.labels.document import Document
from foveate.operators.labels.finder import STILLS, Finder
from foveate.operators.labels.sheet import UNNAMED, Shape, Sheet
from foveate.operators.sources.listing import files_in
from foveate.operators.sources.pictures import open_scene
from foveate.stream.protocols import InputError

if TYPE_CHECKING:
    from foveate.operators.layers import Layer

REFUSAL = "a table in map coordinates is not read; save it as GeoJSON or a GeoPackage"
CLASS_FIELDS = ("label", "class", "class_name", "classname", "category")


def recognise(document: Document) -> bool:
    return document.suffix != ".json" or any(map(document.has_key, ("features", "geometry")))


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    from foveate.operators.layers import Layer

    layer = Layer.read(document.path, finder.layer)
    names = _class_names(layer, finder.label_field)
    namesakes = [] if finder.still else finder.namesakes(layer.path, layer.path.stem)
    rasters = [finder.namesake(layer.path)] if namesakes else _rasters(layer.path, finder)
    sheets = list(_sheets(layer, names, rasters))
    if len(layer.shapes) and not any(sheet.shapes for sheet in sheets):
        others = f" or the {len(rasters) - 1} other rasters" if len(rasters) > 1 else ""
        raise InputError(
            f"{layer.path}: no label lies on {rasters[0]}{others}; "
            f"check the layer's coordinate system ({layer.crs:.40}) and --images"
        )
    return [sheet for sheet in sheets if sheet.shapes or namesakes or finder.aoi]


def _class_names(layer: "Layer", field: str | None) -> list[str]:
    field = field or next((name for name in layer.fields if name.lower() in CLASS_FIELDS), None)
    if field is None:
        return [UNNAMED] * len(layer.shapes)
    values = layer.field(field).tolist() if len(layer.shapes) else []
    return ["" if value is None or value != value else str(value) for value in values]


def _rasters(source: Path, finder: Finder) -> list[Path]:
    if finder.still:
        return [finder.still]
    files = files_in(finder.images or source.parent)
    found = [file.path for file in files if file.path.suffix.lower() in STILLS]
    if not found:
        raise InputError(f"{source}: cannot find its rasters; say where they are with --images")
    return found


def _sheets(layer: "Layer", names: list[str], rasters: list[Path]) -> Iterator[Sheet]:
    import shapely

    scenes = ((path, open_scene(path)) for path in rasters)
    located = [(path, on, scene.size) for path, scene in scenes if (on := scene.georeference)]
    if not located:
        raise InputError(f"{rasters[0]}: has no known place on the map, which {layer.path} needs")
    for path, georeference, size in located:
        rows, shapes = layer.near(georeference, size)
        # Each of several points is an object, whereas several polygons outline one.
        dots = shapely.get_dimensions(shapes) == 0
        points, owners = shapely.get_parts(shapes[dots], return_index=True)
        rows = np.concatenate([rows[~dots], rows[dots][owners]])
        boxes = shapely.bounds(np.concatenate([shapes[~dots], points])).reshape(-1, 4)
        is_point = np.arange(len(rows)) >= (~dots).sum()
        on_it = ((boxes[:, 2:] > 0) & (boxes[:, :2] < size)).all(axis=1)
        found = zip(rows[on_it], boxes[on_it].tolist(), is_point[on_it].tolist(), strict=True)
        marks = [
            Shape(f"{layer.path}, feature {row + 1}", names[row], tuple(box), point)
            for row, box, point in found
        ]
        yield Sheet(layer.path, path, marks, on_map=True)
