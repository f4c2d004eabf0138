"""Which of a frame's detections the user asked for, and in what form."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.detector import Detector
from foveate.operators.detections import Detections, Floats, boxes_around, centres, extents
from foveate.operators.frame import Frame

CROP_CONTEXT = 1.4
"""A saved crop is this many times as wide and high as its box."""
CROP_QUALITY = 92
LEAST_DATA = 0.75
"""The share of a box that must hold data. With less, it is the edge of the data that was seen."""
OUTLINE_CELL = 8
"""Pixels to a step of the outline of what was observed."""


def reportable(found: Detections, frame: Frame, detector: Detector) -> Detections:
    """Those of the wanted classes that pass the threshold, cut to the scene."""
    found = replace(found, boxes=found.boxes.clip(0, frame.place.scene_size * 2))
    wanted = np.array([name in (detector.classes or found.names) for name in found.names])
    on_scene = (extents(found.boxes) > 0).all(axis=1)
    found = found[(found.scores >= detector.threshold) & wanted[found.classes] & on_scene]
    found = found[_on_wanted_ground(found.boxes, frame)]
    if not detector.keep_crops:
        return found
    return replace(found, crops=np.array([_crop(frame, box) for box in found.boxes], object))


def observed(frame: Frame) -> bytes | None:
    """The part of the core that was looked at, as WKB, if the scene is on the map."""
    place = frame.place
    if place.georeference is None or frame.blank:
        return None
    import shapely

    core = shapely.box(*place.core)
    if masks := [mask for mask in (frame.picture.valid, frame.wanted) if mask is not None]:
        from rasterio import Affine, features

        # The cells are the scene's own, so the outline does not depend on the tiles.
        columns, rows = (
            np.arange(low - low % OUTLINE_CELL, high, OUTLINE_CELL)
            for low, high in (place.core[::2], place.core[1::2])
        )
        x, y = (
            (edges + OUTLINE_CELL // 2 - start).clip(0, length - 1)
            for edges, start, length in zip(
                (columns, rows), place.origin, frame.picture.size, strict=True
            )
        )
        seen = np.logical_and.reduce([mask[np.ix_(y, x)] for mask in masks])
        grid = Affine(OUTLINE_CELL, 0, columns[0], 0, OUTLINE_CELL, rows[0])
        shapes = features.shapes(seen.astype(np.uint8), seen, transform=grid)
        patches = shapely.union_all([shapely.geometry.shape(shape) for shape, _ in shapes])
        return core.intersection(patches).wkb
    return core.wkb


def _on_wanted_ground(boxes: Floats, frame: Frame) -> NDArray[np.bool_]:
    keep = np.ones(len(boxes), bool)
    local = (boxes - frame.place.origin * 2).clip(0, np.subtract(frame.picture.size * 2, 1))
    if frame.wanted is not None:
        x, y = centres(local).astype(int).T
        keep &= frame.wanted[y, x]
    if (valid := frame.picture.valid) is not None:
        shares = [valid[y0 : y1 + 1, x0 : x1 + 1].mean() for x0, y0, x1, y1 in local.astype(int)]
        keep &= np.greater_equal(shares, LEAST_DATA)
    return keep


def _crop(frame: Frame, box: Floats) -> bytes:
    wider = boxes_around(centres(box), extents(box) * CROP_CONTEXT) - frame.place.origin * 2
    x0, y0 = np.floor(wider[:2]).clip(0, np.subtract(frame.picture.size, 1)).astype(int)
    x1, y1 = np.ceil(wider[2:]).clip(1, frame.picture.size).astype(int)
    bgr = frame.picture.to_rgb((x0, y0, x1, y1))[..., ::-1]
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, CROP_QUALITY])[1].tobytes()
