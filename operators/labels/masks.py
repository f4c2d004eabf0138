"""Painted masks: green on the targets, red on background, and the rest unknown."""

import re
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.operators.labels.document import Document
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import UNNAMED, Shape, Sheet, size_text
from foveate.operators.picture import Bytes
from foveate.operators.sources.pictures import read_picture
from foveate.stream.protocols import InputError

NAME_ENDING = re.compile(r"[._ -]mask$", re.IGNORECASE)
RED, GREEN = 0, 1
PAINT_LEAD, PURE_LEAD = 96, 224
"""How far a channel exceeds the other two in paint, and in paint too pure to be the scene."""
UNTOUCHED = 24
"""How far a pixel may differ from the picture's through compression alone."""
SMALLEST_BLOB = 4


def recognise(document: Document) -> bool:
    path = document.path
    return bool(NAME_ENDING.search(path.stem)) or path.resolve().parent.name.lower() == "masks"


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    path = document.path
    picture = finder.namesake(path, NAME_ENDING.sub("", path.stem))
    mask, scene = read_picture(path), read_picture(picture)
    if mask.size != scene.size:
        raise InputError(
            f"{path}: is {size_text(mask.size)}, but {picture} is {size_text(scene.size)}"
        )
    colours = mask.to_rgb()
    # A mask may be a painted-over copy of the picture, whose own reds and greens are not paint.
    changed = cv2.absdiff(colours, scene.to_rgb()).max(axis=-1) > UNTOUCHED
    green, red = (_painted(colours, channel, changed) for channel in (GREEN, RED))
    if not (green.any() or red.any()):
        raise InputError(f"{path}: has no green (target) or red (background) paint")
    _, _, blobs, _ = cv2.connectedComponentsWithStats(green.astype(np.uint8))
    shapes = [
        Shape.cornered(str(path), UNNAMED, box)
        for *box, area in blobs[1:].tolist()
        if area >= SMALLEST_BLOB
    ]
    yield Sheet(path, picture, shapes, known=green | red)


def _painted(colours: Bytes, channel: int, changed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    lead = colours[..., channel].astype(np.int16) - np.delete(colours, channel, -1).max(axis=-1)
    painted: NDArray[np.bool_] = lead >= np.where(changed, PAINT_LEAD, PURE_LEAD)
    return painted
