"""Which of a frame's detections the user asked for, and in what form."""

from dataclasses import replace

import cv2
import numpy as np

from foveate.operators.cortex.detector import Detector
from foveate.operators.detections import Detections, Floats, boxes_around, centres, extents
from foveate.operators.frame import Frame

CROP_CONTEXT = 1.4
"""A saved crop is this many times as wide and high as its box."""
CROP_QUALITY = 92


def reportable(found: Detections, frame: Frame, detector: Detector) -> Detections:
    """Those of the wanted classes that pass the threshold, cut to the scene."""
    found = replace(found, boxes=found.boxes.clip(0, frame.place.scene_size * 2))
    wanted = np.array([name in (detector.classes or found.names) for name in found.names])
    on_scene = (extents(found.boxes) > 0).all(axis=1)
    found = found[(found.scores >= detector.threshold) & wanted[found.classes] & on_scene]
    if not detector.keep_crops:
        return found
    return replace(found, crops=np.array([_crop(frame, box) for box in found.boxes], object))


def _crop(frame: Frame, box: Floats) -> bytes:
    wider = boxes_around(centres(box), extents(box) * CROP_CONTEXT) - frame.place.origin * 2
    x0, y0 = np.floor(wider[:2]).clip(0, np.subtract(frame.picture.size, 1)).astype(int)
    x1, y1 = np.ceil(wider[2:]).clip(1, frame.picture.size).astype(int)
    bgr = frame.picture.to_rgb((x0, y0, x1, y1))[..., ::-1]
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, CROP_QUALITY])[1].tobytes()
