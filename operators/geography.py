"""Between a scene's pixels, its coordinate system and the globe. Points are (..., 2), x first."""

from typing import Any

import numpy as np

from foveate.operators.detections import Floats
from foveate.operators.frame import Georeference

WGS84 = "EPSG:4326"
HALF_TURN = 180
EQUATOR_RADIUS = 6_378_137.0
ECCENTRICITY_SQUARED = 0.00669438


class OffTheMapError(ValueError):
    """Some points have no place in the coordinate system that was asked for."""


def project(points: Floats, source: str, target: str) -> Floats:
    from rasterio._err import CPLE_BaseError
    from rasterio.errors import CRSError
    from rasterio.warp import transform

    if source == target or points.size == 0:
        return points.copy()
    try:
        moved = np.column_stack(transform(source, target, *points.reshape(-1, 2).T))
    except (CPLE_BaseError, CRSError) as error:
        raise OffTheMapError(str(error)) from error
    if not np.isfinite(moved).all():
        raise OffTheMapError("outside the coordinate system's domain")
    return moved.reshape(points.shape)


def from_pixels(points: Floats, georeference: Georeference, crs: str = WGS84) -> Floats:
    """Longitudes stay within half a turn of the first, so no shape is torn at the date line."""
    flat = points.reshape(-1, 2)
    if georeference.control_points and len(flat):
        with _spline(georeference) as spline:
            ground = np.column_stack(spline.xy(flat[:, 1], flat[:, 0], offset="ul"))
    else:
        a, b, c, d, e, f = georeference.transform
        ground = flat[:, :1] * (a, d) + flat[:, 1:] * (b, e) + (c, f)
    moved = project(ground, georeference.crs, crs)
    if len(moved) and is_geographic(crs):
        moved[:, 0] = wrap(moved[:, 0], around=wrap(moved[:1, 0]))
    return moved.reshape(points.shape)


def to_pixels(
    points: Floats, crs: str, georeference: Georeference, size: tuple[int, int]
) -> Floats:
    """(n, 2) points of `crs` in the pixels of a scene of this size."""
    affine = np.reshape(georeference.transform, (2, 3))
    ground = project(points, crs, georeference.crs)
    if is_geographic(georeference.crs):
        ground[:, 0] = wrap(ground[:, 0], around=affine[0] @ (size[0] / 2, size[1] / 2, 1))
    if georeference.control_points and len(ground):
        with _spline(georeference) as spline:
            return np.column_stack(spline.rowcol(*ground.T, op=float)[::-1])
    pixels: Floats = (ground - affine[:, 2]) @ np.linalg.inv(affine[:, :2]).T
    return pixels


def pixel_metres(georeference: Georeference | None, size: tuple[int, int]) -> Floats | None:
    """The ground across and down the scene's middle pixel, whatever the units of its system."""
    if georeference is None:
        return None
    try:
        degrees = from_pixels(np.divide(size, 2) + np.eye(3, 2, -1), georeference)
    except OffTheMapError:
        return None
    latitude = np.radians(degrees[0, 1])
    bulge = 1 - ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    radii = np.array([np.cos(latitude), (1 - ECCENTRICITY_SQUARED) / bulge]) / np.sqrt(bulge)
    metres: Floats = np.hypot(*(np.radians(degrees[1:] - degrees[0]) * radii * EQUATOR_RADIUS).T)
    return metres if (metres > 0).all() else None


def is_geographic(crs: str) -> bool:
    from rasterio.crs import CRS

    return crs == WGS84 or bool(CRS.from_user_input(crs).is_geographic)


def wrap(longitudes: Floats, around: Floats | float = 0.0) -> Floats:
    turns: Floats = np.floor((longitudes - around) / (2 * HALF_TURN) + 0.5)
    return longitudes - 2 * HALF_TURN * turns


def _spline(georeference: Georeference) -> Any:
    from rasterio.control import GroundControlPoint
    from rasterio.transform import GCPTransformer

    points = [GroundControlPoint(row, col, x, y) for col, row, x, y in georeference.control_points]
    return GCPTransformer(points, tps=True)
