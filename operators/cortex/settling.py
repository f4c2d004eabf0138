"""The second pass's verdict on attention crops, whichever kind of pass the model has."""

import numpy as np

from foveate.operators.cortex.classic.crops import GlobalPass
from foveate.operators.cortex.glances import together, verify
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.percept import Percept
from foveate.operators.detections import Detections, Floats


def settle(percept: Percept, candidates: Detections, model: Model) -> Detections:
    """The candidates with their class, box and evidence as both passes together have them."""
    if not isinstance(model.second, GlobalPass):
        return verify(percept.pyramid, candidates, model)
    if not len(candidates):
        return candidates
    evidence = model.second.readout(crop_features(percept, candidates.boxes, model.second))
    if model.bands:
        evidence[:] = together(candidates.scores[:, None], evidence)
    return Detections(
        candidates.boxes, np.max(evidence, axis=1), evidence.argmax(axis=1), model.names
    )


def crop_features(percept: Percept, boxes: Floats, second: GlobalPass) -> Floats:
    c1 = [(band.step, band.maps[1].content) for band in percept.bands if second.reuses_c1]
    return second.c2(percept.pyramid, c1, boxes)
