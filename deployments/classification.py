"""`foveate classify` as a function."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from foveate.deployments.detection import Options, engine_for, make_detector, open_source
from foveate.deployments.models import Location, load
from foveate.deployments.pipeline import detection_stream
from foveate.operators.cortex.model import Model
from foveate.stream.status import Failure

WHOLE = 16_384
"""The side of the largest picture that is classified in one piece."""


class Verdict(NamedTuple):
    source: str
    frame: int
    label: str | None
    """None if a detector finds nothing."""
    score: float


def classify(
    model: Model | Location,
    inputs: Location | Sequence[Location],
    failed: Callable[[Failure], object] = lambda failure: None,
) -> Iterator[Verdict]:
    """Yield the class of each picture or video frame. `failed` is told of those not read."""
    model = load(model)
    options: Options = {} if model.bands else {"tile": WHOLE, "threshold": 0}
    detector = make_detector(model, options)
    source = open_source(inputs, detector, options)
    with engine_for(source, options) as engine:
        for result in engine.results(detection_stream("classify", source, detector), failed):
            best, place = result.detections.best_first()[:1], result.place
            label, score = (
                (best.labels[0], round(best.scores[0].item(), 4)) if len(best) else (None, 0)
            )
            yield Verdict(place.source, place.frame, label, score)
