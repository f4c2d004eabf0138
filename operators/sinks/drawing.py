"""Detections drawn on a picture."""

import cv2
import numpy as np

from foveate.operators.detections import Detections
from foveate.operators.frame import Attention
from foveate.operators.picture import Bytes
from foveate.operators.sinks.text import with_tracks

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
_HEAT_COLOUR = (255, 40, 120)
_HEAT_OPACITY = 0.7


def draw_detections(rgb: Bytes, detections: Detections) -> None:
    """Draw boxes with label and score on (height, width, 3), in place, the best on top.

    Colours go by track if there are tracks, and otherwise by class.
    """
    height, width = rgb.shape[:2]
    zoom = max(min(height, width) / _PLAIN_SIDE, 1)
    scale = _FONT_SCALE * zoom
    ordered = detections.best_first()[::-1]
    boxes = ordered.boxes.round().astype(int).tolist()
    labels = with_tracks(ordered.labels, ordered, " #")
    kinds = ordered.classes if ordered.tracks is None else ordered.tracks
    for box, label, score, kind in zip(boxes, labels, ordered.scores, kinds, strict=True):
        x0, y0, x1, y1 = box
        colour = _COLOURS[kind % len(_COLOURS)]
        cv2.rectangle(rgb, (x0, y0), (x1 - 1, y1 - 1), colour, round(zoom))
        text = f"{label} {score:.2f}"
        (text_width, text_height), descent = cv2.getTextSize(text, _FONT, scale, 1)
        tag_width, tag_height = text_width + 2 * _PADDING, text_height + descent + _PADDING
        left, top = max(min(x0, width - tag_width), 0), max(y0 - tag_height, 0)
        cv2.rectangle(rgb, (left, top), (left + tag_width, top + tag_height), colour, cv2.FILLED)
        baseline = (left + _PADDING, top + _PADDING + text_height)
        cv2.putText(rgb, text, baseline, _FONT, scale, _INK, 1, cv2.LINE_AA)


def draw_attention(rgb: Bytes, attention: Attention) -> None:
    """Tint (height, width, 3) in place, the more strongly the hotter."""
    coarse = attention.heat * np.float32(_HEAT_OPACITY / 255)
    opacity = cv2.resize(coarse, None, fx=attention.cell, fy=attention.cell)
    height, width = np.minimum(rgb.shape[:2], opacity.shape)
    covered, opacity = rgb[:height, :width], opacity[:height, :width]
    covered[:] = cv2.blendLinear(np.full_like(covered, _HEAT_COLOUR), covered, opacity, 1 - opacity)
