"""From a scene's pixels to the globe."""

import numpy as np

from foveate.operators.detections import Floats
from foveate.operators.frame import Place
from foveate.stream.protocols import InputError

HALF_TURN = 180


def no_georeference(source: object) -> InputError:
    return InputError(
        f"{source}: has no known place on the map, which GeoJSON needs; "
        "give it a coordinate system, or write .jsonl or .csv for pixel coordinates"
    )


def to_degrees(points: Floats, place: Place) -> Floats:
    """(..., 2) pixels to WGS 84 longitude, in -180..180, and latitude."""
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    if place.georeference is None:
        raise no_georeference(place.source)
    affine = np.reshape(place.georeference.transform, (2, 3))
    x, y = affine[:, :2] @ points.reshape(-1, 2).T + affine[:, 2:]
    try:
        degrees = np.column_stack(transform(place.georeference.crs, "EPSG:4326", x, y))
    except CPLE_BaseError as error:
        raise no_georeference(place.source) from error
    if not np.isfinite(degrees).all():
        raise no_georeference(place.source)
    degrees[:, 0] = wrap(degrees[:, 0])
    return degrees.reshape(points.shape)


def wrap(longitudes: Floats) -> Floats:
    return (longitudes + HALF_TURN) % (2 * HALF_TURN) - HALF_TURN
