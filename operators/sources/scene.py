"""A still image or raster, from which any window can be read."""

from pathlib import Path
from typing import Protocol, TypeAlias

from foveate.operators.frame import Georeference
from foveate.operators.picture import Picture, Window
from foveate.stream.protocols import InputError

Facts: TypeAlias = dict[str, str | int | float]
"""What an input is, in terms for people to read."""

MAX_PIXELS_AT_ONCE = 500_000_000


class Scene(Protocol):
    """Opening one reads its header alone. Pixels never depend on the window that they came in."""

    @property
    def size(self) -> tuple[int, int]:
        """(width, height), upright."""

    @property
    def georeference(self) -> Georeference | None: ...

    @property
    def planes(self) -> int:
        """How many its pictures have. Asking refuses a scene that lacks the wanted bands."""

    @property
    def acquired(self) -> str | None:
        """When it was taken, in ISO 8601 and UTC."""

    def read(self, window: Window) -> Picture: ...

    def is_empty(self, window: Window) -> bool:
        """Whether it is known, without decoding, that the window holds no data."""

    def overview(self, coarsest: float) -> tuple["Scene", tuple[float, float]]:
        """Its smallest stored copy with at most so many pixels to one, and that ratio each way."""

    def describe(self) -> Facts: ...


def require_fits_memory(path: Path | str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS_AT_ONCE:
        raise InputError(
            f"{path}: {width} x {height} pixels is over the limit of {MAX_PIXELS_AT_ONCE:,} "
            "held at once; only a GeoTIFF can be read in pieces"
        )
