"""Ignore masks: parts of a video's frames in which nothing is looked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.operators.frame import Frame, Result
from foveate.stream.protocols import InputError, Part, Source, Stateless, Unreadable

Polygons: TypeAlias = tuple[tuple[tuple[float, float], ...], ...]
"""Corners (x, y), as shares of the frame's width and height."""

CHECKED_SIZE = (640, 640)


@dataclass(frozen=True)
class Masked:
    """A `Source` whose frames answer only for objects centred outside the polygons.

    The layers run only on the rectangle around what is left.
    """

    source: Source
    polygons: Polygons

    def __post_init__(self) -> None:
        if not _draw(self.polygons, CHECKED_SIZE).any():
            raise InputError("the masks cover the whole picture")

    @property
    def live(self) -> bool:
        return self.source.live

    @property
    def fingerprint(self) -> str:
        return f"{self.source.fingerprint} without {self.polygons}"

    def parts(self, start: int) -> Iterator[Part]:
        return (_MaskedPart(part, self.polygons) for part in self.source.parts(start))


@dataclass(frozen=True)
class _MaskedPart:
    part: Part
    polygons: Polygons

    def read(self, start: int) -> Iterator[Frame | Unreadable]:
        for item in self.part.read(start):
            if isinstance(item, Frame):
                core, wanted = _remainder(self.polygons, item.picture.size)
                item = replace(item, place=replace(item.place, core=core), wanted=wanted)
            yield item


class Unmask(Stateless):
    """An `Operator` that gives a masked frame's result its whole core again: it is not a tile."""

    def process(self, result: Result) -> list[Result]:
        place = result.place
        return [replace(result, place=replace(place, core=(0, 0, *place.scene_size)))]


@lru_cache(maxsize=64)
def _remainder(
    polygons: Polygons, size: tuple[int, int]
) -> tuple[tuple[int, int, int, int], NDArray[np.bool_] | None]:
    """The rectangle around what is not masked, and the mask, unless the rectangle says it all."""
    wanted = _draw(polygons, size)
    x, y, width, height = cv2.boundingRect(wanted.view(np.uint8))
    core = (x, y, x + max(width, 1), y + max(height, 1))
    return core, None if wanted[y : core[3], x : core[2]].all() else wanted


def _draw(polygons: Polygons, size: tuple[int, int]) -> NDArray[np.bool_]:
    kept = np.ones(size[::-1], np.uint8)
    for polygon in polygons:  # One by one, or they would cancel where they overlap.
        corners = np.rint(np.multiply(polygon, np.subtract(size, 1))).astype(np.int32)
        cv2.fillPoly(kept, [corners], (0,))
    return kept.view(np.bool_)
