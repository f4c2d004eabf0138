"""What a person says about one place in one frame."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from foveate.operators.cortex.model import Model
from foveate.operators.detections import boxes_around, centres, extents, sizes
from foveate.operators.labels.dataset import LabelledImage
from foveate.operators.picture import Picture
from foveate.stream.protocols import InputError

Box: TypeAlias = tuple[float, float, float, float]

CONTEXT = 4.0
"""A correction keeps the pixels of a square this many times its object's size."""
CORE = 0.6
"""It speaks only for this middle share of its box, since the rest may show a neighbour."""
LEAST_SIDE = 2.0
SEARCHED_CELLS = 6


@dataclass(frozen=True)
class Correction:
    """There is a `label` in `box`; or, without a label, there is nothing."""

    picture: Picture
    """The part of the frame around it. Boxes are in these pixels."""
    box: Box
    label: str | None
    instead_of: Box | None = None
    """The detection that had it wrong, if that was elsewhere."""

    @classmethod
    def cut(
        cls,
        frame: Picture,
        model: Model,
        box: Box,
        label: str | None,
        instead_of: Box | None = None,
    ) -> Self:
        if label is not None and label not in model.names:
            raise InputError(f"the model has no class {label!r}; it knows {', '.join(model.names)}")
        given = np.array([box, instead_of or box], float)
        boxes = given.clip(0, frame.size * 2)
        if not (extents(boxes) >= LEAST_SIDE).all():
            width, height = frame.size
            raise InputError(f"a box is x0, y0, x1, y1, on the frame's {width} x {height} pixels")
        margin = max(sizes(boxes).max(), model.object_size) * (CONTEXT - 1) / 2
        x0, y0 = (_on_the_grid(edge, model) for edge in boxes[:, :2].min(axis=0) - margin)
        x1, y1 = (boxes[:, 2:].max(axis=0) + margin).clip(0, frame.size).astype(int).tolist()
        here, there = (boxes - (x0, y0) * 2).tolist()
        part = frame.window(x0, y0, x1, y1).standard()
        return cls(part, tuple(here), label, instead_of and tuple(there))

    @property
    def known(self) -> tuple[int, int, int, int]:
        """The pixels that it speaks for."""
        boxes = np.array([self.box, self.instead_of or self.box])
        cores = boxes_around(centres(boxes), extents(boxes) * CORE)
        x0, y0 = np.floor(cores[:, :2].min(axis=0)).astype(int).tolist()
        x1, y1 = np.ceil(cores[:, 2:].max(axis=0)).astype(int).tolist()
        return x0, y0, x1, y1

    def labels(self, names: tuple[str, ...]) -> LabelledImage:
        x0, y0, x1, y1 = self.known
        known = np.zeros(self.picture.size[::-1], bool)
        known[y0:y1, x0:x1] = True
        classes = np.array([] if self.label is None else [names.index(self.label)], np.int64)
        boxes = np.tile(self.box, (len(classes), 1))
        return LabelledImage(Path("correction"), boxes, classes, known=known)


def _on_the_grid(edge: float, model: Model) -> int:
    """An even pixel at or before `edge` where a cell begins, as nearly as any does. The model then
    sees the cut-out just as it saw the frame, and a correction fits a parked object exactly."""
    cell = model.first.cell * model.step
    edges = np.arange(edge // 2 * 2, edge - SEARCHED_CELLS * cell, -2).clip(0)
    return int(edges[np.abs((edges / cell + 0.5) % 1 - 0.5).argmin()]) if len(edges) else 0
