"""Which detection belongs to which track."""

from collections.abc import Sequence

import numpy as np

from foveate.operators.detections import Detections, Floats, boxes_around, centres, extents, iou
from foveate.operators.tracking.track import Track

GATE = 13.8
"""Squared deviations: one true detection in a thousand lies further from where it is expected."""
FURTHEST_WEAK = 0.6
"""In sizes. A weak detection may confirm where an object is expected, but not lead it away."""
SHAPE_JITTER = 0.2
"""The deviation of the logarithm of a detection's width or height."""
LARGEST_CHANGE = 2.5
OTHER_CLASS = 4.0
"""The cost of a change of class, which a detector often makes in the same object."""
UNMATCHED = 24.0
"""The cost above which a detection is more likely another object."""
SAME_SPOT = 0.4
"""Intersection over union."""


def by_motion(
    tracks: Sequence[Track], found: Detections, time: float, weak: bool = False
) -> list[tuple[int, int]]:
    """The likeliest pairs (track, detection), given where each track should be by now."""
    if not (tracks and len(found)):
        return []
    expected = np.array([track.expected(time) for track in tracks])[:, None]
    extent = np.array([track.extent for track in tracks])[:, None]
    variance, area = expected[..., 2], extent.prod(axis=-1)
    distance = np.square(centres(found.boxes) - expected[..., :2]).sum(axis=-1)
    change = np.abs(np.log(extents(found.boxes) / extent))
    allowed = distance < GATE * variance
    allowed &= change.max(axis=-1) < np.log(LARGEST_CHANGE)
    if weak:
        allowed &= distance < FURTHEST_WEAK**2 * area
    # Twice the negative log likelihood, so a track that could be anywhere claims nothing cheaply.
    cost = distance / variance + 2 * np.log(variance / area)
    cost += np.square(change / SHAPE_JITTER).sum(axis=-1)
    cost += OTHER_CLASS * (np.array([[track.label] for track in tracks]) != found.labels)
    return _cheapest(np.where(allowed, cost, UNMATCHED), UNMATCHED)


def by_spot(tracks: Sequence[Track], found: Detections) -> list[tuple[int, int]]:
    """Pairs (track, detection) in which the detection lies where the track was last seen."""
    if not (tracks and len(found)):
        return []
    centre = np.array([track.centre for track in tracks])
    boxes = boxes_around(centre, np.array([track.extent for track in tracks]))
    overlap = iou(boxes[:, None], found.boxes)
    return _cheapest(-overlap, -SAME_SPOT)


def _cheapest(cost: Floats, unmatched: float) -> list[tuple[int, int]]:
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(np.minimum(cost, unmatched))
    kept = cost[rows, columns] < unmatched
    return list(zip(rows[kept].tolist(), columns[kept].tolist(), strict=True))
