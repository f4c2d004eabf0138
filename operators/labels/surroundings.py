"""Which ground was searched for objects, if nobody said: that among and around the labels."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from foveate.operators.detections import Floats, centres, sizes

MARGINS = (0.5, 2.0)
"""Around a box, in sizes of an object: half the usual gap between labels, within these limits."""
WIDEST_GAPS = (6.0, 24.0)
USUAL_GAPS = 4.0
"""A gap between labels is taken as searched if it is at most so many usual ones, within the limits
above. A wider one may be ground that was never looked at."""
MOST_OF_IT = 0.6
"""Labels that spread over this share of a small scene are taken to cover all of it."""
ROUNDNESS = 2


def surroundings(boxes: Floats) -> BaseGeometry:
    if not len(boxes):
        return shapely.Polygon()
    size, points = float(np.median(sizes(boxes))), np.asarray(shapely.points(centres(boxes)))
    _, gaps = shapely.STRtree(points).query_nearest(points, exclusive=True, return_distance=True)
    usual = float(np.median(gaps)) / size if len(gaps) else np.inf
    margin = size * float(np.clip((usual - 1) / 2, *MARGINS))
    reach = size * float(np.clip(USUAL_GAPS * usual, *WIDEST_GAPS)) / 2
    marked = shapely.box(*(boxes + np.multiply(margin, (-1, -1, 1, 1))).T)
    grown = shapely.union_all(shapely.buffer(marked, reach, quad_segs=ROUNDNESS))
    closed = grown.buffer(-reach, quad_segs=ROUNDNESS)
    return closed.union(shapely.union_all(marked))


def spread(boxes: Floats, size: tuple[int, int]) -> float:
    """The share of a scene within the labels' convex hull."""
    corners = boxes.clip(0, size * 2)[:, [[0, 1], [0, 3], [2, 1], [2, 3]]].reshape(-1, 2)
    return float(shapely.MultiPoint(corners).convex_hull.area) / (size[0] * size[1])
