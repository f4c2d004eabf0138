"""A track as one frame shows it."""

import base64
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

Point: TypeAlias = tuple[float, float]
"""(x, y) as shares of the frame's width and height, so that its size may change."""

Anchor: TypeAlias = Literal["foot", "centre"]
"""The point of a box that says where the object is."""


@dataclass(frozen=True)
class Shot:
    """One detection of an object, as events show it."""

    label: str
    score: float
    box: list[float]
    frame: int
    crop: bytes | None

    @property
    def fields(self) -> dict[str, Any]:
        box = [round(edge, 2) for edge in self.box]
        return {"label": self.label, "score": round(self.score, 4), "box": box, "frame": self.frame}

    def save(self) -> dict[str, Any]:
        return {**vars(self), "crop": self.crop and base64.b64encode(self.crop).decode()}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(**{**state, "crop": state["crop"] and base64.b64decode(state["crop"])})


@dataclass(frozen=True)
class Sighting:
    track: int
    label: str
    point: Point
    margin: Point
    """How far the point may stray, across and down, while the object stands still."""
    confirmed: bool
    shot: Shot | None
    """None if only a detection under the threshold was seen."""


@dataclass(frozen=True)
class Moment:
    stream: str
    source: str
    time: float
