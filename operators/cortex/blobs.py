"""From the first pass's heat to attention: the boxes worth a closer look, and a map for people."""

from math import ceil, floor

import numpy as np

from foveate.operators.cortex.classic.windows import Windows
from foveate.operators.cortex.heat import HeatMap
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.percept import Band, Percept
from foveate.operators.detections import Detections, boxes_around, centres, logit, sigmoid
from foveate.operators.frame import Attention, Frame
from foveate.operators.kernels.peaks import find_peaks, unbeaten


def suppress(detections: Detections, nested: bool = True) -> Detections:
    """Best first, without those that a better one overlaps."""
    ranked = detections.best_first()
    return ranked[unbeaten(ranked.boxes, ranked.classes, nested)]


def find_blobs(percept: Percept, model: Model, least: float) -> Detections:
    """The heat's peaks over all bands, one for each object, that this frame answers for.

    Their scores are evidence (logits), not yet probabilities, and more than `least`.
    """
    if not model.bands:
        whole = np.array([percept.frame.place.core], float)
        return Detections(whole, np.zeros(1), np.zeros(1, np.int64), model.names)
    # Which of two nested boxes is right is for the second pass to say.
    found = suppress(
        Detections.join([_peaks(band, model, least) for band in percept.bands]), nested=False
    )
    most = model.first.most if isinstance(model.first, Windows) else None
    return _answered_for(found, percept.frame)[:most]


def _peaks(band: Band, model: Model, least: float) -> Detections:
    if isinstance(model.first, Windows):
        boxes, peaks, classes = model.first.blobs(band.maps[-1])
        return Detections((boxes + band.corner * 2) * band.step, logit(peaks), classes, model.names)
    heat_map = HeatMap(band.maps[-1], model.first)
    points = find_peaks(heat_map.hottest_class()[0], least, band.distances)
    heat, offsets, extents = heat_map.read(np.zeros(len(points), np.int64), points)
    positions = (points[:, ::-1] + 0.5) * heat_map.spacing + band.corner
    boxes = boxes_around(positions + offsets, extents) * band.step
    classes = heat.argmax(axis=1)
    evidence = heat.max(axis=1) + model.size_prior(boxes, classes)
    return Detections(boxes, evidence, classes, model.names)[evidence > least]


def _answered_for(found: Detections, frame: Frame) -> Detections:
    """Those centred in the frame's core, on pixels that hold data, and not wholly masked."""
    place = frame.place
    pixels = centres(found.boxes).clip(0, np.subtract(place.scene_size, 1)).astype(np.int64)
    rows = np.flatnonzero(((pixels >= place.core[:2]) & (pixels < place.core[2:])).all(axis=1))
    if frame.picture.valid is not None:
        x, y = (pixels[rows] - place.origin).T
        rows = rows[frame.picture.valid[y, x]]
    if frame.wanted is not None:
        # Not by the centre, which the second pass may yet move across the mask's edge.
        local = (found.boxes[rows] - place.origin * 2).clip(0).astype(np.int64)
        rows = rows[np.array([frame.wanted[y0:y1, x0:x1].any() for x0, y0, x1, y1 in local], bool)]
    return found[rows]


def attention_map(percept: Percept, model: Model) -> Attention:
    """The most heat that any band has at each of the finest band's points in the core."""
    first, readouts = model.first, [band.maps[-1] for band in percept.bands]
    if isinstance(first, Windows):
        spacing, maps = float(first.cell), [logit(each.max(axis=2)) for each in readouts]
    else:
        spacing = first.cell / first.subcells
        maps = [HeatMap(each, first).hottest_class()[0].astype(float) for each in readouts]
    cell = spacing * percept.bands[0].step
    x0, y0, x1, y1 = percept.frame.place.core
    columns, rows = (np.arange(floor(a / cell), ceil(b / cell)) for a, b in ((x0, x1), (y0, y1)))
    layers = []
    for octave, (band, hottest) in enumerate(zip(percept.bands, maps, strict=True)):
        left, top = (round(edge / spacing) for edge in band.corner)
        window = np.ix_((rows >> octave) - top, (columns >> octave) - left)
        layers.append(hottest[window])
    heat = np.rint(255 * sigmoid(np.max(layers, axis=0))).astype(np.uint8)
    return Attention(heat, cell, (int(columns[0]), int(rows[0])))
