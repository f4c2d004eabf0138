"""Boxes with scores and classes. A box is (x0, y0, x1, y1); pixel (0, 0) spans (0, 0, 1, 1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True)
class Detections:
    """Columns of equal length, one row for each object."""

    boxes: Floats
    scores: Floats
    classes: NDArray[np.int64]
    """Indices into `names`."""
    names: tuple[str, ...]
    crops: NDArray[np.object_] | None = None
    """Each object's picture as JPEG bytes, when they were asked for."""
    tracks: NDArray[np.int64] | None = None
    """Each object's identity from frame to frame, once a tracker has given it one."""

    @classmethod
    def empty(cls, names: tuple[str, ...]) -> Self:
        return cls(np.empty((0, 4)), np.empty(0), np.empty(0, np.int64), names)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        crops = [part.crops for part in parts if part.crops is not None]
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.classes for part in parts]),
            parts[0].names,
            np.concatenate(crops) if crops else None,
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Self:
        return type(self)(
            self.boxes[rows],
            self.scores[rows],
            self.classes[rows],
            self.names,
            None if self.crops is None else self.crops[rows],
            None if self.tracks is None else self.tracks[rows],
        )

    @property
    def labels(self) -> list[str]:
        return [self.names[index] for index in self.classes]

    @property
    def identities(self) -> list[int | None]:
        """`tracks`, or None for each object."""
        return [None] * len(self) if self.tracks is None else list(self.tracks.tolist())

    def best_first(self) -> Self:
        """Sorted by falling score. Ties go by position, so the order of arrival leaves no trace."""
        return self[np.lexsort((self.classes, *self.boxes.T, -self.scores))]


def centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def extents(boxes: Floats) -> Floats:
    """(width, height) of each box."""
    return boxes[..., 2:] - boxes[..., :2]


def sizes(boxes: Floats) -> Floats:
    """The side of the square with each box's area."""
    sides: Floats = np.sqrt(extents(boxes).prod(axis=-1))
    return sides


def boxes_around(centre: Floats, extent: Floats) -> Floats:
    return np.concatenate([centre - extent / 2, centre + extent / 2], axis=-1)


def in_any(points: Floats, boxes: Floats) -> NDArray[np.bool_]:
    """Which (x, y) lie in at least one of the boxes."""
    x, y = points[..., 0], points[..., 1]
    inside = np.zeros(x.shape, bool)
    for x0, y0, x1, y1 in boxes:
        inside |= (x >= x0) & (x <= x1) & (y >= y0) & (y <= y1)
    return inside


def intersection(first: Floats, second: Floats) -> Floats:
    """The area that boxes share. Shapes broadcast: use `first[:, None]` for every pair."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., 2:], second[..., 2:])
    area: Floats = np.maximum(high - low, 0).prod(axis=-1)
    return area


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union, broadcasting like `intersection`."""
    shared = intersection(first, second)
    union = extents(first).prod(axis=-1) + extents(second).prod(axis=-1) - shared
    ratio: Floats = shared / np.maximum(union, np.finfo(float).tiny)
    return ratio


def sigmoid(logits: NDArray[Any]) -> Floats:
    probabilities: Floats = np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
    return probabilities


def logit(probabilities: Floats) -> Floats:
    bounded = probabilities.clip(1e-6, 1 - 1e-6)
    logits: Floats = np.log(bounded / (1 - bounded))
    return logits
