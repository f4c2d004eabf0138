"""The part of a scene that the user wants looked at: inside the area, and not under the mask."""

from functools import lru_cache
from pathlib import Path, PurePath

import numpy as np
import rasterio
import shapely
from numpy.typing import NDArray
from rasterio.errors import RasterioError
from shapely.affinity import scale
from shapely.geometry.base import BaseGeometry

from foveate.operators.frame import Georeference
from foveate.operators.geography import OffTheMapError, from_pixels, to_pixels
from foveate.operators.imagery import Viewing, mask_of
from foveate.operators.layers import LAYER_SUFFIXES, Layer, covered, split_layer_name
from foveate.operators.picture import Window
from foveate.operators.sources.formats import RASTER_DRIVERS
from foveate.operators.sources.georeference import locate, open_dataset
from foveate.operators.sources.remote import GDAL_OPTIONS, Link, gdal_path
from foveate.operators.sources.view import View
from foveate.operators.urls import without_secrets
from foveate.stream.protocols import InputError

MASK_CELL = 4
"""A raster mask is looked up once for each square of this many pixels a side."""
KNOTS = 16
"""Cells between the points that are projected exactly."""


class Interest:
    def __init__(self, view: View, viewing: Viewing, name: str) -> None:
        georeference, size = view.scene.georeference, view.scene.size
        if georeference is None:
            raise InputError(f"{name}: has no known place on the map, which --aoi and --mask need")
        area: BaseGeometry = shapely.box(0, 0, *np.multiply(view.size, view.scale))
        if viewing.aoi is not None:
            area = _polygons(viewing.aoi).area_on(georeference, size)
        self._mask = None
        if viewing.mask is not None:
            mask = mask_of(viewing.mask, name)
            if (
                "://" not in mask
                and split_layer_name(Path(mask))[0].suffix.lower() in LAYER_SUFFIXES
            ):
                area = area.difference(Layer.read(mask).area_on(georeference, size))
            else:
                self._mask = _RasterMask(mask, view, georeference)
        self.area = scale(area, 1 / view.scale[0], 1 / view.scale[1], origin=(0, 0))
        shapely.prepare(self.area)

    def wanted(self, window: Window) -> NDArray[np.bool_]:
        wanted = covered(self.area, window)
        if self._mask is not None and wanted.any():
            wanted &= ~self._mask.hidden(window)
        return wanted


def _polygons(location: Path) -> Layer:
    file = split_layer_name(location)[0]
    return _read_polygons(location, file.exists() and file.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _read_polygons(location: Path, _changed: int) -> Layer:
    return Layer.read(location).polygons()


class _RasterMask:
    """On any grid and in any coordinate system. Ground that it does not cover is not hidden."""

    def __init__(self, location: str, view: View, georeference: Georeference) -> None:
        remote = "://" in location
        self._name = Link(location).name if remote else location
        self._options = GDAL_OPTIONS if remote else {}
        driver = RASTER_DRIVERS.get(PurePath(self._name).suffix.lower(), "GTiff")
        if remote and driver == "VRT":  # Through which a catalogue could name any file.
            raise InputError(f"{self._name}: a mask on the network cannot be a VRT")
        with rasterio.Env(**self._options):
            self._dataset = open_dataset(
                self._name, driver, gdal_path(location) if remote else None
            )
        own = locate(self._dataset, None if remote else Path(location))
        if own is None and self._dataset.shape[::-1] != view.scene.size:
            raise InputError(f"{self._name}: a mask needs a place on the map, or its scene's size")
        self._own, self._view, self._scene = own or georeference, view, georeference

    def hidden(self, window: Window) -> NDArray[np.bool_]:
        x0, y0, x1, y1 = window
        span = MASK_CELL * KNOTS
        try:
            cells = self._look_up(self._positions(x0 // span, y0 // span, x1 // span, y1 // span))
        except (RasterioError, OffTheMapError) as error:
            raise InputError(f"{self._name}: cannot be read ({without_secrets(error)})") from None
        rows = np.arange(y0, y1) // MASK_CELL - y0 // span * KNOTS
        return cells[rows][:, np.arange(x0, x1) // MASK_CELL - x0 // span * KNOTS]

    def _positions(self, left: int, top: int, right: int, bottom: int) -> NDArray[np.int64]:
        """(rows, columns, 2): the mask's pixel under each cell of these squares between knots."""
        knots = np.dstack(np.meshgrid(np.arange(left, right + 2), np.arange(top, bottom + 2)))
        pixels = knots.reshape(-1, 2) * np.array(self._view.scale, float) * (MASK_CELL * KNOTS)
        ground = from_pixels(pixels.astype(float), self._scene, self._own.crs)
        at = to_pixels(ground, self._own.crs, self._own, self._dataset.shape[::-1])
        at = at.reshape(knots.shape)
        shares = ((np.arange(KNOTS) + 0.5) / KNOTS)[:, None, None]
        for _ in range(2):
            between = at[:-1, None] + shares * np.diff(at, axis=0)[:, None]
            at = between.reshape(-1, *at.shape[1:]).swapaxes(0, 1)
        return np.floor(at).astype(np.int64)

    def _look_up(self, positions: NDArray[np.int64]) -> NDArray[np.bool_]:
        inside = ((positions >= 0) & (positions < self._dataset.shape[::-1])).all(axis=2)
        hidden = np.zeros(inside.shape, bool)
        if inside.any():
            x, y = positions[inside].T
            window = ((y.min(), y.max() + 1), (x.min(), x.max() + 1))
            with rasterio.Env(**self._options):
                values = self._dataset.read(1, window=window)
            hidden[inside] = values[y - y.min(), x - x.min()] != 0
        return hidden
