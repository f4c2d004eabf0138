"""Corrections as a COCO data set, which `train` and `learn` read, and so do other tools."""

import io
import json
import zipfile
from collections.abc import Iterable
from typing import Any

import cv2

from foveate.operators.learning.online.corrections import Correction


def as_coco_zip(corrections: Iterable[tuple[int, Correction]], names: tuple[str, ...]) -> bytes:
    """A picture for each. What it does not speak for is covered with crowd regions."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for number, correction in corrections:
            name, (width, height) = f"correction-{number}.png", correction.picture.size
            archive.writestr(
                name, cv2.imencode(".png", correction.picture.to_rgb()[..., ::-1])[1].tobytes()
            )
            images.append({"id": number, "file_name": name, "width": width, "height": height})
            x0, y0, x1, y1 = correction.known
            around = (
                (0, 0, width, y0),
                (0, y1, width, height),
                (0, 0, x0, height),
                (x1, 0, width, height),
            )
            marks: list[Any] = [(box, label, 1) for box in around for label in names]
            marks += [(correction.box, correction.label, 0)] if correction.label else []
            annotations += [
                {
                    "image_id": number,
                    "category_id": names.index(label) + 1,
                    "bbox": [left, top, right - left, bottom - top],
                    "area": (right - left) * (bottom - top),
                    "iscrowd": crowd,
                }
                for (left, top, right, bottom), label, crowd in marks
                if right > left and bottom > top
            ]
        coco = {
            "images": images,
            "annotations": [each | {"id": n} for n, each in enumerate(annotations, start=1)],
            "categories": [{"id": n, "name": name} for n, name in enumerate(names, start=1)],
        }
        archive.writestr("corrections.json", json.dumps(coco))
    return content.getvalue()
