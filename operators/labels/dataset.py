"""Labels as every reader returns them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats


@dataclass(frozen=True)
class LabelledImage:
    """One picture's objects, in its upright pixels. With no boxes it is pure background."""

    path: Path
    boxes: Floats
    classes: NDArray[np.int64]
    """Indices into `Labels.names`."""
    ignored: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """Regions that count neither as object nor as background, such as COCO's crowds."""
    known: NDArray[np.bool_] | None = None
    """(height, width): where the labels are complete, if that is not everywhere."""
    frame: int | None = None
    """The frame, from 0, when `path` is a video."""
    image_id: int | str | None = None
    ignored_names: tuple[str | None, ...] = ()
    """The class that each ignored region stands for. None, or no entries, means every class."""


@dataclass(frozen=True)
class Labels:
    path: Path
    names: tuple[str, ...]
    images: tuple[LabelledImage, ...]
    category_ids: dict[str, int] = field(default_factory=dict)
    """The id that a COCO file gave each class."""
