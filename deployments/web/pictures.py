"""Pixels for the page."""

import base64
from dataclasses import replace
from math import ceil, log2
from typing import Any

import cv2
import numpy as np
from fastapi import Response

from foveate.operators.detections import Detections
from foveate.operators.picture import Bytes, Picture
from foveate.operators.sources.scene import Scene
from foveate.stream.protocols import InputError

WIDEST = 1280
QUALITY = 80
TILE = 512
MOST_READ = 4096
"""The side, in stored pixels, of the most that is decoded for one tile."""
HEAT_COLOUR = (120, 40, 255)


def jpeg(picture: Picture) -> bytes:
    """No wider than a screen needs."""
    width, height = picture.size
    shrink = ceil(max(width, height) / WIDEST)
    size = max(1, width // shrink), max(1, height // shrink)
    planes = tuple(
        np.asarray(cv2.resize(each, size, interpolation=cv2.INTER_AREA), np.uint8)
        for each in picture.planes[:3]
    )
    rgb = replace(picture, planes=planes, halved_chroma=False).to_rgb()
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()


def reply(content: bytes) -> Response:
    return Response(content, media_type="image/jpeg")


def inline_png(pixels: Bytes) -> str:
    png = cv2.imencode(".png", pixels)[1].tobytes()
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def heat_png(heat: Bytes) -> str:
    return inline_png(
        np.dstack(
            [
                np.full((*heat.shape, 3), HEAT_COLOUR, np.uint8),
                (heat * (heat / 255)).astype(np.uint8),
            ]
        )
    )


def listed(found: Detections) -> list[dict[str, Any]]:
    boxes, scores = found.boxes.round(1).tolist(), found.scores.round(3).tolist()
    return [
        dict(zip(("box", "score", "label", "track"), row, strict=True))
        for row in zip(boxes, scores, found.labels, found.identities, strict=True)
    ]


def levels(scene: Scene) -> int:
    """How often a scene can be halved for show: until it fits a tile, or a tile takes too long."""
    _, (coarser, _) = scene.overview(max(scene.size))
    return max(0, min(ceil(log2(max(scene.size) / TILE)), int(log2(MOST_READ / TILE * coarser))))


def tile(scene: Scene, level: int, column: int, row: int) -> Response:
    """`TILE` pixels square, each 2 ** `level` of the scene's. Beyond the scene it is black."""
    corner = np.array([column, row]) * (TILE << min(max(level, 0), 30))
    if not 0 <= level <= levels(scene) or (corner < 0).any() or (corner >= scene.size).any():
        raise InputError("the scene has no such tile")
    end = np.minimum(corner + (TILE << level), scene.size)
    source, coarser = scene.overview(2**level)
    x0, y0 = np.minimum(corner // coarser, np.subtract(source.size, 1)).astype(int).tolist()
    x1, y1 = np.ceil(end / coarser).clip(max=source.size).astype(int).tolist()
    width, height = np.maximum((end - corner) >> level, 1).tolist()
    shown = np.zeros((TILE, TILE, 3), np.uint8)
    shown[:height, :width] = cv2.resize(
        source.read((x0, y0, x1, y1)).to_rgb(), (width, height), interpolation=cv2.INTER_AREA
    )
    return reply(jpeg(Picture.from_array(shown)))
