"""Results in other libraries' types. Those libraries are the user's to install."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from foveate.operators.detections import Detections
from foveate.operators.frame import Result

COLUMNS = ("source", "frame", "time", "x0", "y0", "x1", "y1", "score", "label", "track")


def to_pandas(results: Iterable[Result]) -> Any:
    """A `DataFrame` with a row for each object."""
    import pandas

    rows = []
    for result in results:
        place, found = result.place, result.detections
        objects = zip(
            found.boxes.tolist(), found.scores.tolist(), found.labels, found.identities, strict=True
        )
        rows += [(place.source, place.frame, place.time, *box, *rest) for box, *rest in objects]
    return pandas.DataFrame(rows, columns=list(COLUMNS))


def to_supervision(found: Detections) -> Any:
    import supervision

    return supervision.Detections(
        xyxy=found.boxes,
        confidence=found.scores,
        class_id=found.classes,
        tracker_id=found.tracks,
        data={"class_name": np.array(found.labels, str)},
    )
