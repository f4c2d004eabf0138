"""Where on the map a file lies."""

import warnings
from pathlib import Path

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from foveate.operators.frame import Georeference
from foveate.stream.protocols import InputError

MAX_FIT_ERROR = 1.0
"""Pixels by which an affine fit may miss a control point."""


def open_dataset(path: Path, driver: str) -> DatasetReader:
    """Open with one named driver, so that a file cannot pose as a format that points elsewhere."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        try:
            return rasterio.open(path.absolute(), driver=driver)
        except RasterioError as error:
            raise InputError(f"{path}: not a readable raster ({error})") from error


def locate(dataset: DatasetReader, path: Path) -> Georeference | None:
    """None unless both the coordinate system and an accurate affine transform are known."""
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return _fit(*dataset.gcps)
    crs = dataset.crs or _projection_beside(path)
    return Georeference(dataset.transform[:6], crs.to_wkt()) if crs else None


def _projection_beside(path: Path) -> CRS | None:
    sidecar = path.with_suffix(".prj")
    if not sidecar.is_file():
        return None
    try:
        with rasterio.Env():
            return CRS.from_wkt(sidecar.read_text(encoding="utf-8-sig", errors="replace"))
    except (CRSError, OSError) as error:
        raise InputError(f"{sidecar}: not a readable coordinate system") from error


def _fit(points: list[GroundControlPoint], crs: CRS | None) -> Georeference | None:
    if not points or not crs:
        return None
    pixels = np.array([(point.col, point.row, 1) for point in points])
    ground = np.array([(point.x, point.y) for point in points])
    fit, _, rank, _ = np.linalg.lstsq(pixels, ground)
    if rank < len(fit) or np.linalg.det(fit[:2]) == 0:
        return None
    misses = (pixels @ fit - ground) @ np.linalg.inv(fit[:2])
    if np.hypot(*misses.T).max() > MAX_FIT_ERROR:
        return None
    return Georeference(tuple(fit.T.ravel().tolist()), crs.to_wkt())


def describe_georeference(georeference: Georeference | None) -> dict[str, str]:
    if georeference is None:
        return {"crs": "none"}
    crs = CRS.from_user_input(georeference.crs)
    a, b, _, d, e, _ = georeference.transform
    return {
        "crs": crs.to_string(),
        "pixel size": f"{np.hypot(a, d):.6g} x {np.hypot(b, e):.6g} {crs.units_factor[0]}",
    }
