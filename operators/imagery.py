"""What a model knows of the imagery that it learned from, and how scenes are brought to it."""

from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple, Self

from foveate.stream.protocols import InputError


@dataclass(frozen=True)
class Imagery:
    resolution: float | None = None
    """Metres of ground to a pixel, if the pictures had a place on the map."""
    bands: tuple[str, ...] = ()
    """The name of each band that the model takes; empty text for one that had none."""
    picked: tuple[int, ...] = ()
    """Their numbers, from 1, if they were chosen by hand out of `stored` bands."""
    stored: int = 0
    ranges: tuple[tuple[float, float], ...] = ()
    """For each band of more than 8 bits, the values that became black and white."""
    levels: tuple[float, ...] = ()
    """How dark and how bright the pictures got, in 0..255."""


@dataclass(frozen=True)
class Viewing:
    """How to read scenes. By default, as they are."""

    imagery: Imagery | None = None
    object_size: float | None = None
    """Pixels across the model's smallest kind of object, at its own resolution."""
    bands: tuple[str, ...] = ()
    """Numbers from 1, or names, in the model's order."""
    aoi: Path | None = None
    mask: str | None = None
    """A map layer, or a raster that is not zero, over what is hidden. `{stem}` is the scene's."""


AS_STORED = Viewing()


def mask_of(pattern: str, scene: str) -> str:
    return pattern.replace("{stem}", PurePath(scene).stem)


class Length(NamedTuple):
    amount: float
    on_the_ground: bool = False
    """Metres if so, and otherwise pixels."""

    @classmethod
    def parse(cls, given: float | str) -> Self:
        text = str(given).strip().lower()
        metres = text.endswith("m")
        try:
            amount = float(text.removesuffix("m" if metres else "px"))
        except ValueError:
            amount = 0
        if not 0 < amount < float("inf"):
            raise InputError(
                f"a size must be a positive number of pixels or metres (20px, 8m), not {given}"
            )
        return cls(amount, metres)

    def in_pixels(self, resolution: float | None, source: object) -> float:
        if not self.on_the_ground:
            return self.amount
        if resolution is None:
            raise InputError(f"{source}: has no known place on the map, so give sizes in pixels")
        return self.amount / resolution
