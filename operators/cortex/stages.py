"""The six stages. Each is a pure function of a frame and a detector."""

from dataclasses import replace
from math import ceil, floor

import numpy as np

from foveate.operators.cortex.blobs import attention_map, find_blobs
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.percept import Attended, Band, Percept
from foveate.operators.cortex.pyramid import Pyramid
from foveate.operators.cortex.reporting import observed, reportable
from foveate.operators.cortex.settling import settle
from foveate.operators.detections import Detections
from foveate.operators.frame import Frame, Result
from foveate.operators.picture import Window
from foveate.stream.protocols import Allocator


def retina(frame: Frame, detector: Detector, allocate: Allocator = np.empty) -> Percept:
    """Resample the frame into scale bands, an octave apart, and equalise their contrast."""
    model, cell, changes = detector.model, detector.model.first.cell, frame.changes
    still = changes and changes.distances.all() and not detector.keep_attention
    if frame.blank or still:
        return Percept(frame, Pyramid((), frame.place.origin, None), ())
    model.require_planes(len(frame.picture.planes), frame.place.source)
    pyramid = Pyramid.build(frame.picture, detector.depth, frame.place.origin, allocate)
    bands, core, halo = [], frame.place.core, detector.band_halo
    if changes and not detector.keep_attention:
        core, halo = changes.bounds, detector.cell_halo
    for octave in range(model.bands):
        step = model.step * 2**octave
        x0, y0, x1, y1 = _window(core, frame.place.scene_size, step, cell, halo)
        planes = pyramid.cut(
            np.zeros((1, 2)),
            np.full((1, 2), step),
            (y1 - y0, x1 - x0),
            model.planes,
            allocate,
            (x0, y0),
        )
        width, height = (ceil(side / step) for side in frame.place.scene_size)
        on_scene = min(x1, width) - x0, min(y1, height) - y0
        seen = model.first.see(planes, (x0, y0), on_scene, allocate)
        distances = changes.cells_away((x0, y0, x1, y1), cell, step) if changes else None
        bands.append(Band(step, (x0, y0), (seen,), distances))
    return Percept(frame, pyramid, tuple(bands))


def v1(percept: Percept, detector: Detector, allocate: Allocator = np.empty) -> Percept:
    """S1 and C1: match every patch against edges and spots, and pool."""
    return percept.through(detector.model.first.v1, allocate, not detector.keep_attention)


def v2(percept: Percept, detector: Detector, allocate: Allocator = np.empty) -> Percept:
    """S2 and local C2: match every patch of C1 against parts of objects, and pool."""
    return percept.through(detector.model.first.v2, allocate, not detector.keep_attention)


def classifier(percept: Percept, detector: Detector, allocate: Allocator = np.empty) -> Percept:
    """Read a heat and a box from each neighbourhood of local C2."""
    return percept.through(detector.model.first.classify, allocate, not detector.keep_attention)


def blobs(percept: Percept, detector: Detector, allocate: Allocator = np.empty) -> Attended:
    """Turn the heat's peaks into attention crops."""
    if not percept.pyramid.planes:
        return Attended(percept, Detections.empty(detector.model.names), None)
    attention = (
        attention_map(percept, detector.model)
        if detector.keep_attention and percept.bands
        else None
    )
    return Attended(
        percept, find_blobs(percept, detector.model, detector.least_evidence), attention
    )


def second_pass(attended: Attended, detector: Detector, allocate: Allocator = np.empty) -> Result:
    """Run the whole hierarchy on each attention crop, and settle its class, score and box."""
    model, percept, candidates = detector.model, attended.percept, attended.candidates
    count = len(candidates) if detector.second_pass else 0
    budget = count if detector.crop_budget is None else min(count, detector.crop_budget)
    verified, rest = settle(percept, candidates[:budget], model), candidates[budget:]
    found = Detections.join(
        [
            replace(verified, scores=model.second.calibration(verified.scores)),
            replace(rest, scores=model.first_calibration(rest.scores)),
        ]
    )
    found = reportable(found, percept.frame, detector)
    return Result(
        percept.frame.place,
        found,
        str(model.version),
        count - budget,
        attended.attention,
        observed=observed(percept.frame),
        failure=percept.frame.failure,
        changes=percept.frame.changes,
    )


STAGES = (retina, v1, v2, classifier, blobs, second_pass)


def attend(frame: Frame, detector: Detector) -> Attended:
    """The whole first pass."""
    return blobs(
        classifier(v2(v1(retina(frame, detector), detector), detector), detector), detector
    )


def perceive(frame: Frame, detector: Detector) -> Result:
    """All six stages, here and now."""
    return second_pass(attend(frame, detector), detector)


def _window(core: Window, size: tuple[int, int], step: float, cell: int, halo: int) -> Window:
    """The core and its halo in a band's pixels, on the scene's own grid of cells."""
    span = step * cell
    x0, y0 = (max(0, floor(edge / span) * cell - halo) for edge in core[:2])
    x1, y1 = (
        min(ceil(edge / span) * cell + halo, ceil(limit / span) * cell)
        for edge, limit in zip(core[2:], size, strict=True)
    )
    return x0, y0, x1, y1
