"""Corrections as a COCO data set, which `train` and `learn` read, and so do other tools."""

import io
import json
import zipfile
from collections.abc import Iterable

import cv2

from foveate.operators.labels.writing import Mark, Marks, as_coco
from foveate.operators.learning.online.corrections import Box, Correction


def as_coco_zip(corrections: Iterable[tuple[int, Correction]], names: tuple[str, ...]) -> bytes:
    """A picture for each. What it does not speak for is covered with crowd regions."""
    pictures = {}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for number, correction in corrections:
            name, picture = f"correction-{number}.png", correction.picture
            archive.writestr(name, cv2.imencode(".png", picture.to_rgb()[..., ::-1])[1].tobytes())
            marks = [
                Mark(box, label, crowd=True) for box in _unknown(correction) for label in names
            ]
            marks += [Mark(correction.box, correction.label)] if correction.label else []
            pictures[number] = Marks(name, picture.size, marks)
        archive.writestr("corrections.json", json.dumps(as_coco(pictures, names)))
    return content.getvalue()


def _unknown(correction: Correction) -> list[Box]:
    (width, height), (x0, y0, x1, y1) = correction.picture.size, correction.known
    around = (0, 0, width, y0), (0, y1, width, height), (0, 0, x0, height), (x1, 0, width, height)
    return [box for box in around if box[2] > box[0] and box[3] > box[1]]
