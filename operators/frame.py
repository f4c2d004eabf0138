"""What enters the pipeline and what leaves it."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from foveate.operators.changes import Changes
from foveate.operators.detections import Detections
from foveate.operators.picture import Bytes, Picture

Fault: TypeAlias = Literal["black", "frozen"]


@dataclass(frozen=True)
class Georeference:
    """Where a scene lies: x = a·column + b·row + c and y = d·column + e·row + f, in `crs`."""

    transform: tuple[float, float, float, float, float, float]
    crs: str
    control_points: tuple[tuple[float, float, float, float], ...] = ()
    """(column, row, x, y) of each, if no affine map fits them. `transform` is then the nearest."""


@dataclass(frozen=True)
class Place:
    """Where a frame belongs. A scene is a whole image, video frame or raster; units are its pixels.

    A tile of a larger scene overlaps its neighbours, and answers only for objects centred in its
    `core`. The cores cover the scene exactly once.
    """

    source: str
    scene_size: tuple[int, int]
    core: tuple[int, int, int, int]
    origin: tuple[int, int] = (0, 0)
    frame: int = 0
    time: float | None = None
    """Seconds from the start of a video, or Unix seconds if it is live. Only video has a time."""
    fault: Fault | None = None
    """What is wrong with a live camera's picture."""
    image_id: int | str | None = None
    """The id that a COCO file gave this image."""
    georeference: Georeference | None = None
    """Of the file's own pixels."""
    scale: tuple[float, float] = (1.0, 1.0)
    """The file's pixels to one of these, in a tile that was brought to the model's resolution."""
    acquired: str | None = None
    """When a scene was taken, in ISO 8601 and UTC."""
    issue: int = 0
    """Which of a feed's scenes this is. One that is reissued or tried again gets a new number."""

    @classmethod
    def whole(cls, source: str, size: tuple[int, int]) -> Self:
        return cls(source, size, core=(0, 0, *size))

    @property
    def ends_scene(self) -> bool:
        """Whether this is the scene's last tile: tiles come in reading order."""
        return self.core[2:] == self.scene_size


@dataclass(frozen=True)
class Frame:
    picture: Picture
    place: Place
    wanted: NDArray[np.bool_] | None = None
    """(height, width): false outside the area of interest and under clouds."""
    blank: bool = False
    """Whether this stands in for a tile with nothing to look at. Its picture means nothing."""
    failure: str | None = None
    """Why it is blank, if it could not be read."""
    changes: Changes | None = None
    """If given, the frame answers only for objects near them."""


@dataclass(frozen=True)
class Tiling:
    """How a model needs large scenes cut, for results that do not depend on the cut."""

    core: int
    """The side of the square that a tile answers for."""
    halo: int
    """The least context on each side of the core."""
    grid: int
    """Each edge of a tile is a multiple of this, or the edge of the scene."""


@dataclass(frozen=True)
class Attention:
    """The first pass's heat over a scene or a tile's core: 0..255, `cell` pixels to a value."""

    heat: Bytes
    cell: float
    origin: tuple[int, int] = (0, 0)
    """(column, row) of `heat[0, 0]` in the whole scene's map."""
    aspect: float = 1.0
    """A value's height in pixels, over its width."""


@dataclass(frozen=True)
class Result:
    """What was found in one frame, in the pixels of its scene.

    A large scene reaches the sinks in pieces, from one that `opens` it to one that `closes`.
    """

    place: Place
    detections: Detections
    model: str
    """The model version that every stage used."""
    unverified: int = 0
    """Attention crops over a live stream's budget, which kept their first-pass score."""
    attention: Attention | None = None
    opens: bool = True
    closes: bool = True
    earlier: int = 0
    """Objects in the scene's earlier pieces."""
    observed: bytes | None = None
    """The pixels that were looked at, as WKB, on the closing piece of a scene on the map."""
    failure: str | None = None
    """Why some of the scene was not."""
    changes: Changes | None = None
    """The frame's, until `Carry` has filled in the objects elsewhere."""
