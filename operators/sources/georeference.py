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
from foveate.operators.geography import pixel_metres, wrap
from foveate.operators.urls import without_secrets
from foveate.stream.protocols import InputError

MAX_FIT_ERROR = 1.0
"""Pixels by which an affine fit may miss a control point. Beyond, a spline goes through them."""
MAX_CONTROL_POINTS = 500


def open_dataset(
    name: Path | str, driver: str, address: str | None = None, **options: int
) -> DatasetReader:
    """Open with one named driver, so that a file cannot pose as a format that points elsewhere.

    `address` is GDAL's, for what is not the local file `name`.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        try:
            return rasterio.open(address or Path(name).absolute(), driver=driver, **options)
        except RasterioError as error:
            raise InputError(f"{name}: not a readable raster ({without_secrets(error)})") from None


def locate(dataset: DatasetReader, path: Path | None) -> Georeference | None:
    """None unless the coordinate system is known, and a transform or control points."""
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return _fit(*dataset.gcps)
    crs = dataset.crs or (path and _projection_beside(path))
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
    if crs.is_geographic:
        ground[:, 0] = wrap(ground[:, 0], around=ground[0, 0])
    fit, _, rank, _ = np.linalg.lstsq(pixels, ground)
    if rank < len(fit) or np.linalg.det(fit[:2]) == 0:
        return None
    misses = (pixels @ fit - ground) @ np.linalg.inv(fit[:2])
    bent = np.hypot(*misses.T).max() > MAX_FIT_ERROR
    kept = np.hstack([pixels[:, :2], ground])[:: -(-len(points) // MAX_CONTROL_POINTS)].tolist()
    return Georeference(
        tuple(fit.T.ravel().tolist()), crs.to_wkt(), tuple(map(tuple, kept)) if bent else ()
    )


def describe_georeference(
    georeference: Georeference | None, size: tuple[int, int]
) -> dict[str, str]:
    if georeference is None:
        return {"crs": "none"}
    crs = CRS.from_user_input(georeference.crs)
    a, b, _, d, e, _ = georeference.transform
    metres = pixel_metres(georeference, size)
    return {
        "crs": crs.to_string(),
        "pixel size": f"{np.hypot(a, d):.6g} x {np.hypot(b, e):.6g} {crs.units_factor[0]}",
        "on the ground": "unknown" if metres is None else "{:.3g} x {:.3g} m".format(*metres),
    }
