"""Results on the globe, in WGS 84 longitude and latitude."""

from typing import TYPE_CHECKING

import numpy as np

from foveate.operators.detections import Floats
from foveate.operators.frame import Place, Result
from foveate.operators.geography import HALF_TURN, OffTheMapError, from_pixels, wrap
from foveate.stream.protocols import InputError

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

DECIMALS = 8
_HAIR = 1e-6
_CORNERS = [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]


def no_georeference(source: object) -> InputError:
    return InputError(
        f"{source}: has no known place on the map, which a map layer needs; "
        "give it a coordinate system, or write .jsonl or .csv for pixel coordinates"
    )


def to_degrees(points: Floats, place: Place) -> Floats:
    """(..., 2) pixels to longitude, in -180..180, and latitude."""
    if place.georeference is None:
        raise no_georeference(place.source)
    try:
        degrees = from_pixels(points, place.georeference)
    except OffTheMapError as error:
        raise no_georeference(place.source) from error
    degrees[..., 0] = wrap(degrees[..., 0])
    return degrees


def outlines(result: Result) -> "list[BaseGeometry]":
    """Each box as an anticlockwise polygon, or as two if it lies on the date line."""
    import shapely

    if result.failure and not len(result.detections):
        return []
    rings = to_degrees(result.detections.boxes[:, _CORNERS], result.place)
    rings[..., 0] = wrap(rings[..., 0], around=rings[:, :1, 0])
    shapes = np.asarray(shapely.polygons(rings.round(DECIMALS)))
    for index in np.flatnonzero(np.abs(rings[..., 0]).max(axis=1).round(DECIMALS) > HALF_TURN):
        shapes[index] = _cut_at_date_line(shapes[index])
    return list(shapely.orient_polygons(shapes))


def footprint(result: Result) -> "BaseGeometry":
    """The ground that was looked at in the scene that this result closes."""
    import shapely

    from foveate.operators.layers import OUTLINE_STEPS

    place = result.place
    if result.observed is None or place.georeference is None:
        return shapely.Polygon()
    area = shapely.segmentize(
        shapely.from_wkb(result.observed), max(place.scene_size) / OUTLINE_STEPS
    )
    middle = to_degrees(np.divide([place.scene_size], 2), place)[0, 0]

    def around_the_middle(pixels: Floats) -> Floats:
        # The two edges of a world map would otherwise be one meridian.
        degrees = to_degrees(pixels.clip(_HAIR, np.subtract(place.scene_size, _HAIR)), place)
        degrees[:, 0] = wrap(degrees[:, 0], around=middle)
        return degrees.round(DECIMALS)

    area = shapely.buffer(shapely.make_valid(shapely.transform(area, around_the_middle)), 0)
    return shapely.orient_polygons(area if area.is_empty else _cut_at_date_line(area))


def _cut_at_date_line(shape: "BaseGeometry") -> "BaseGeometry":
    import shapely
    from shapely.affinity import translate

    west, _, east, _ = shape.bounds
    if west >= -HALF_TURN and east <= HALF_TURN:
        return shape
    world = shapely.box(-HALF_TURN, -HALF_TURN, HALF_TURN, HALF_TURN)
    turns = (translate(shape, turn * HALF_TURN).intersection(world) for turn in (2, 0, -2))
    parts = [part for each in turns for part in shapely.get_parts(each) if part.area]
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
