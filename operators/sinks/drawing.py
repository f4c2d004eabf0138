"""Detections drawn on a picture."""

import cv2

from foveate.operators.detections import Detections
from foveate.operators.picture import Bytes

_COLOURS = (
    (255, 214, 10),
    (64, 224, 208),
    (255, 128, 171),
    (150, 230, 90),
    (255, 159, 67),
    (120, 190, 255),
    (205, 160, 255),
    (240, 240, 240),
)
_INK = (16, 16, 16)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_SCALE = 0.4
_PLAIN_SIDE = 720
"""Up to this many pixels on the shorter side, lines and text keep their smallest size."""
_PADDING = 2


def draw_detections(rgb: Bytes, detections: Detections) -> None:
    """Draw boxes with label and score on (height, width, 3), in place, the best on top."""
    height, width = rgb.shape[:2]
    zoom = max(min(height, width) / _PLAIN_SIDE, 1)
    scale = _FONT_SCALE * zoom
    ordered = detections.best_first()[::-1]
    boxes = ordered.boxes.round().astype(int).tolist()
    for box, score, kind in zip(boxes, ordered.scores, ordered.classes, strict=True):
        x0, y0, x1, y1 = box
        colour = _COLOURS[kind % len(_COLOURS)]
        cv2.rectangle(rgb, (x0, y0), (x1 - 1, y1 - 1), colour, round(zoom))
        text = f"{ordered.names[kind]} {score:.2f}"
        (text_width, text_height), descent = cv2.getTextSize(text, _FONT, scale, 1)
        tag_width, tag_height = text_width + 2 * _PADDING, text_height + descent + _PADDING
        left, top = max(min(x0, width - tag_width), 0), max(y0 - tag_height, 0)
        cv2.rectangle(rgb, (left, top), (left + tag_width, top + tag_height), colour, cv2.FILLED)
        baseline = (left + _PADDING, top + _PADDING + text_height)
        cv2.putText(rgb, text, baseline, _FONT, scale, _INK, 1, cv2.LINE_AA)
