"""Map layers that users bring: labels, areas, masks and zones."""

import logging
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from foveate.operators.frame import Georeference
from foveate.operators.geography import (
    HALF_TURN,
    WGS84,
    OffTheMapError,
    from_pixels,
    is_geographic,
    to_pixels,
)
from foveate.stream.protocols import InputError

Shapes: TypeAlias = NDArray[Any]
"""An array of Shapely geometries."""

LAYER_SUFFIXES = (".geojson", ".gpkg", ".shp", ".json")
SHAPEFILE_CODE = 9994
OUTLINE_STEPS = 32
"""Straight lines bend between coordinate systems, so a scene's side is cut into this many."""
OUTLINE_MARGIN = 0.05

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layer:
    path: Path
    crs: str
    shapes: Shapes
    fields: dict[str, NDArray[Any]]

    @classmethod
    def read(cls, location: str | Path, name: str | None = None) -> Self:
        """`FILE.gpkg:NAME` chooses among several layers."""
        from pyogrio import errors, list_layers, raw

        path, chosen = split_layer_name(Path(location))
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        if path.suffix.lower() not in LAYER_SUFFIXES:
            raise InputError(f"{path}: a map layer is GeoJSON, a GeoPackage or a Shapefile")
        if path.suffix.lower() == ".shp" and not _is_shapefile(path):
            raise InputError(f"{path}: not a readable map layer (it is no Shapefile)")
        # Naming the driver keeps a file from posing as a format that points elsewhere.
        driver = {".gpkg": "GPKG:", ".shp": ""}.get(path.suffix.lower(), "GeoJSON:")
        source = f'GPKG:"{path.absolute()}"' if driver == "GPKG:" else f"{driver}{path.absolute()}"
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)
                if not (name := name or chosen) and driver == "GPKG:":
                    name = _only(path, [each for each, kind in list_layers(source) if kind])
                about, _, wkb, columns = raw.read(
                    source, layer=name, force_2d=True, datetime_as_string=True
                )
            shapes = shapely.from_wkb(wkb, on_invalid="fix")
        except (errors.DataSourceError, errors.DataLayerError, shapely.errors.GEOSException) as why:
            raise InputError(f"{path}: not a readable map layer ({why})") from why
        if not about["crs"] or wkb is None:
            raise InputError(f"{path}: has no coordinate system")
        _require_sound(path, about["crs"], shapes)
        return cls(path, about["crs"], shapes, dict(zip(about["fields"], columns, strict=True)))

    def field(self, name: str) -> NDArray[Any]:
        if name not in self.fields:
            known = ", ".join(self.fields) or "none"
            raise InputError(f"{self.path}: has no field {name!r}; its fields are: {known}")
        return self.fields[name]

    def polygons(self) -> Self:
        """This layer, if it outlines some ground."""
        if not (shapely.get_dimensions(self.shapes) == 2).any():
            raise InputError(f"{self.path}: holds no polygons, so it outlines no area")
        return self

    def degrees(self) -> tuple[float, float, float, float]:
        """West, south, east and north. West is the greater across the date line."""
        from rasterio.warp import transform_bounds

        west, south, east, north = transform_bounds(
            self.crs, WGS84, *shapely.total_bounds(self.shapes)
        )
        return west, south, east, north

    def near(
        self, georeference: Georeference, size: tuple[int, int], clip: bool = False
    ) -> tuple[NDArray[np.int64], Shapes]:
        """The rows on or just around a scene, and their shapes in its pixels."""
        margin = OUTLINE_MARGIN * max(size)
        frame = shapely.box(-margin, -margin, size[0] + margin, size[1] + margin)
        border = shapely.get_coordinates(shapely.segmentize(frame, max(size) / OUTLINE_STEPS))
        try:
            outline = from_pixels(border, georeference, self.crs)
            low, high = outline.min(axis=0), outline.max(axis=0)
            turns = np.outer([0, -2, 2] if is_geographic(self.crs) else [0], (HALF_TURN, 0))
            bounds = np.array([shapely.box(*low + turn, *high + turn) for turn in turns])
            sides, rows = self._index.query(bounds)
            shapes = self.shapes[rows]
            if clip:
                shapes = shapely.intersection(shapely.make_valid(shapes), bounds[sides])
                shapes = shapely.segmentize(shapes, (high - low).max() / OUTLINE_STEPS)
            else:
                rows = np.unique(rows)
                shapes = self.shapes[rows]
            return rows, shapely.transform(
                shapes, lambda points: to_pixels(points, self.crs, georeference, size)
            )
        except OffTheMapError:
            return np.empty(0, np.int64), self.shapes[:0]

    def area_on(self, georeference: Georeference, size: tuple[int, int]) -> BaseGeometry:
        """What the polygons cover of a scene, in its pixels."""
        shapes = self.near(georeference, size, clip=True)[1]
        whole = shapely.union_all(shapely.buffer(shapely.make_valid(shapes), 0))
        return shapely.intersection(whole, shapely.box(0, 0, *size))

    @cached_property
    def _index(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)


def split_layer_name(location: Path) -> tuple[Path, str | None]:
    file, mark, name = str(location).rpartition(".gpkg:")
    return (Path(f"{file}.gpkg"), name) if mark else (location, None)


def covered(area: BaseGeometry, window: tuple[int, int, int, int]) -> NDArray[np.bool_]:
    """(height, width): which pixels of a window have their middle in the area."""
    from rasterio import Affine
    from rasterio.features import geometry_mask

    x0, y0, x1, y1 = window
    shape = (y1 - y0, x1 - x0)
    if area.is_empty or not area.intersects(frame := shapely.box(*window)):
        return np.zeros(shape, bool)
    if area.covers(frame):
        return np.ones(shape, bool)
    return np.asarray(geometry_mask([area], shape, Affine.translation(x0, y0), invert=True))


def _require_sound(path: Path, crs: str, shapes: Shapes) -> None:
    # A GIS leaves features without a shape, and GDAL gives a damaged one as the same.
    if len(bare := np.flatnonzero(shapely.is_missing(shapes)) + 1):
        log.warning("%s: left out %d features with no shape, from %d on", path, len(bare), bare[0])
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    if len(broken := owners[~np.isfinite(points).all(axis=1)] + 1):
        raise InputError(f"{path}: the shape of feature {broken[0]} cannot be read")
    if is_geographic(crs) and (np.abs(points) > (2 * HALF_TURN, HALF_TURN / 2 + 1)).any():
        raise InputError(
            f"{path}: its coordinates are not the longitudes and latitudes that {crs} needs; "
            "save it with its own coordinate system"
        )


def _is_shapefile(path: Path) -> bool:
    with path.open("rb") as file:
        return int.from_bytes(file.read(4)) == SHAPEFILE_CODE


def _only(path: Path, names: list[str]) -> str:
    if len(names) != 1:
        listed = ", ".join(names) or "none"
        raise InputError(f"{path}: name one of its layers ({listed}), as in {path.name}:NAME")
    return names[0]
