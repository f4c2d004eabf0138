"""Labels as every reader returns them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.imagery import Imagery, Viewing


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
    viewing: Viewing | None = None
    """How a raster is read. Coordinates are then in the pixels of that view."""
    window: tuple[int, int, int, int] | None = None
    """The part of the view that this is. Coordinates count from its corner."""
    resolution: float | None = None
    """Metres of ground to one of those pixels."""
    within: float | None = None
    """If the objects were marked by points, whose boxes are only guesses: how near, in pixels, a
    detection's centre must come to one to have found it."""


@dataclass(frozen=True)
class Labels:
    path: Path
    names: tuple[str, ...]
    images: tuple[LabelledImage, ...]
    category_ids: dict[str, int] = field(default_factory=dict)
    """The id that a COCO file gave each class."""
    imagery: Imagery = field(default_factory=Imagery)
    ground: str | None = None
    """For map labels: which ground counts as fully labelled, in words."""
    points: bool = False
    """Whether the objects were all marked by points."""
    whole: bool = False
    """Whether each picture is one object, of the class that its folder names."""
