"""The second pass's look at attention crops: the whole hierarchy, on each one at several scales."""

from dataclasses import dataclass

import numpy as np

from foveate.operators.cortex.heat import LARGEST_OFFSET, HeatMap
from foveate.operators.cortex.model import Model, run_layers
from foveate.operators.cortex.pyramid import Pyramid
from foveate.operators.detections import Detections, Floats, boxes_around, centres, extents
from foveate.operators.kernels.cells import BRIGHTEST
from foveate.operators.kernels.readout import BOX_VALUES
from foveate.operators.kernels.retina import equalise
from foveate.operators.picture import Bytes

CENTRAL_POINTS = 4
"""The object that a crop is about peaks within this many points across its middle."""
WIDEST_STEP = 2.5
"""The most that a crop's pixel spans, in pixels of the coarsest band. It bounds a tile's halo."""
HOPELESS, CERTAIN = -0.4, 0.1
"""A crop gets a second glance if the passes together give it more evidence than the one, unless
each gives it more than the other."""
SECOND_ZOOM = (-1.12, 1.12)
"""Across and down. It is mirrored."""
CROPS_AT_ONCE = 128
"""Few enough for their maps to stay in cache."""

FIRST_PASS_SHARE = 0.4
JUDGE_WEIGHT = 0.1
FIRST_BOX_SHARE = 0.4
BOX_ALLOWANCE = 1.04
"""Where the edges are uncertain, a slightly generous box overlaps the true one more."""
WIDEST_MOVE = 0.45
"""Of an edge by imprinted cells, as a share of the box, which therefore never turns inside out."""


@dataclass(frozen=True)
class Glance:
    """What the second hierarchy makes of each crop."""

    heat: Floats
    """(crops, classes)"""
    boxes: Floats
    c2: Floats
    """(crops, cells) in 0..1: each top cell's strongest response at any position and scale."""
    top: Bytes
    """(crops, rows, columns, cells): those cells' responses in the first glance."""

    @property
    def looks(self) -> Bytes:
        """(crops, 4 * cells): their strongest in each quarter, to know the crop again."""
        middle, reach = self.top.shape[1] // 2, max(1, self.top.shape[1] // 3)
        halves = slice(max(0, middle - reach), max(1, middle)), slice(middle, middle + reach)
        return np.hstack([self.top[:, y, x].max(axis=(1, 2)) for y in halves for x in halves])


def verify(pyramid: Pyramid, candidates: Detections, model: Model) -> Detections:
    """The candidates with their class, box and evidence as both passes together have them."""
    parts = [candidates[:0]]
    for start in range(0, len(candidates), CROPS_AT_ONCE):
        some = candidates[start : start + CROPS_AT_ONCE]
        seen = scrutinise(pyramid, some, model)
        boxes, evidence = weigh(some, seen, model)
        if model.imprints:
            votes, edges = np.split(model.imprints(seen.looks), [-BOX_VALUES], axis=1)
            evidence += votes
            boxes += edges.clip(-WIDEST_MOVE, WIDEST_MOVE) * np.tile(extents(boxes), 2)
        parts.append(Detections(boxes, evidence.max(axis=1), evidence.argmax(axis=1), model.names))
    return Detections.join(parts)


def together(first: Floats, second: Floats) -> Floats:
    """The evidence of both passes."""
    return second + FIRST_PASS_SHARE * (first - second)


def weigh(candidates: Detections, seen: Glance, model: Model) -> tuple[Floats, Floats]:
    """Each candidate's box, and its evidence for each class."""
    closer = boxes_around(centres(seen.boxes), extents(seen.boxes) * BOX_ALLOWANCE)
    boxes = closer + FIRST_BOX_SHARE * (candidates.boxes - closer)
    second = seen.heat + model.size_prior(boxes, seen.heat.argmax(axis=1))[:, None]
    evidence = together(candidates.scores[:, None], second)
    return boxes, evidence + JUDGE_WEIGHT * model.tuned_second.judge(seen.c2)[:, None]


def scrutinise(pyramid: Pyramid, candidates: Detections, model: Model) -> Glance:
    """Glance at each, then again, recentred and at another scale, where there is doubt."""
    seen = glance(pyramid, candidates.boxes, np.ones(2), model)
    heat = seen.heat.max(axis=1)
    hopeful = together(candidates.scores, heat) > HOPELESS
    rows = np.flatnonzero(hopeful & (np.minimum(heat, candidates.scores) < CERTAIN))
    if len(rows):
        again = glance(pyramid, seen.boxes[rows], np.array(SECOND_ZOOM), model)
        seen.heat[rows] = (seen.heat[rows] + again.heat) / 2
        seen.boxes[rows] = (seen.boxes[rows] + again.boxes) / 2
        seen.c2[rows] = np.maximum(seen.c2[rows], again.c2)
    return seen


def glance(pyramid: Pyramid, boxes: Floats, zoom: Floats, model: Model) -> Glance:
    hierarchy, fovea = model.tuned_second.hierarchy, model.tuned_second.fovea
    steps = (fovea.steps(extents(boxes)) / np.abs(zoom)).clip(max=WIDEST_STEP * model.coarsest_step)
    steps *= np.sign(zoom)
    corners = centres(boxes) - steps * fovea.crop / 2
    crops = equalise(pyramid.cut(corners, steps, (fovea.crop, fovea.crop), model.planes))
    top = run_layers(hierarchy.layers[:-1], crops)
    heat_map = HeatMap(run_layers(hierarchy.layers[-1:], top), hierarchy)

    points = _central_peaks(heat_map)
    heat, offsets, seen = heat_map.read(np.arange(len(boxes)), points)
    positions = (points[:, ::-1] + 0.5) * heat_map.spacing + offsets
    found = boxes_around(corners + positions * steps, seen * np.abs(steps))
    return Glance(heat, found, top.max(axis=(1, 2)) / BRIGHTEST, top)


def crop_reach(model: Model) -> float:
    """How far from a candidate's centre its glances can look, in pixels of the coarsest band."""
    hierarchy = model.tuned_second.hierarchy
    recentring = CENTRAL_POINTS / 2 * hierarchy.cell / hierarchy.subcells + LARGEST_OFFSET
    return (recentring + model.tuned_second.fovea.crop / 2) * WIDEST_STEP


def _central_peaks(heat_map: HeatMap) -> np.ndarray:
    hottest = heat_map.hottest_class()
    margin = max(0, (hottest.shape[1] - CENTRAL_POINTS) // 2)
    middle = hottest[:, margin : -margin or None, margin : -margin or None]
    peaks = np.unravel_index(
        middle.reshape(len(middle), middle.shape[1] ** 2).argmax(axis=1), middle.shape[1:]
    )
    return np.column_stack([index + margin for index in peaks])
