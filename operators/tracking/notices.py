"""What a stream says beside its results: events that happen, and states that last."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

from foveate.stream.protocols import Notice

CameraState: TypeAlias = Literal["ok", "black", "frozen", "offline"]

ID_DIGITS = 24


def identify(*parts: object) -> str:
    """The same for the same parts, so that an event which is made again is known again."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:ID_DIGITS]


@dataclass(frozen=True)
class Event(Notice):
    fields: dict[str, Any]
    """As JSON has them. There is always an `id`, a `type`, a `stream` and a `time`."""
    crop: bytes | None = field(default=None, repr=False)
    """A JPEG of the object."""

    @classmethod
    def of(
        cls,
        kind: str,
        stream: str,
        time: float,
        key: object,
        crop: bytes | None = None,
        **more: Any,
    ) -> Self:
        common = {"id": identify(stream, kind, key), "type": kind, "stream": stream}
        return cls({**common, "time": round(time, 3), **more}, crop)


@dataclass(frozen=True)
class Counts(Notice):
    """Given at the start, and whenever one of them changes."""

    zones: dict[str, dict[str, int]]
    """For each zone, the objects `present` now, and its `visits` so far."""
    lines: dict[str, dict[str, int]]
    """For each line, its crossings so far: `in` and `out`."""


@dataclass(frozen=True)
class Health(Notice):
    """Given at the start, and whenever it changes."""

    state: CameraState
