"""Sources that run on their own clock: a network camera, and a file that stands in for one."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from foveate.operators.frame import Frame
from foveate.operators.sources.files import video_frame
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.scene import Facts
from foveate.stream.protocols import InputError, Unreadable

if TYPE_CHECKING:
    from foveate.operators.sources.decoding import Decoded, Video

SCHEMES = ("rtsp", "rtsps", "http", "https")
_NETWORK_OPTIONS = {
    "rtsp_transport": "tcp",
    "tls_verify": "1",
    # Without "file", a playlist from the network cannot name a local one.
    "protocol_whitelist": "http,https,rtsp,rtsps,rtp,tcp,tls,crypto,httpproxy",
}


def is_url(text: str) -> bool:
    """`Path` folds the two slashes of a URL into one, so one is enough."""
    return re.match(r"[a-zA-Z][a-zA-Z0-9+]+:/", text) is not None


def redact(url: str) -> str:
    """A URL without its user, password, query, or any setting written into its path."""
    scheme, _, rest = url.partition(":/")
    hidden, _, rest = rest.lstrip("/").rpartition("@")
    if re.search(r"[?#=]", hidden):  # The @ may be inside a secret rather than after one.
        return f"{scheme}://..."
    address = re.split(r"[?#;]", rest)[0]
    return f"{scheme}://{re.sub(r'/[^/]*(=|%3[dD]).*', '/...', address)}"


class Live(ABC):
    """A `Source` that is its own only `Part`. A frame's time is its arrival, in Unix seconds."""

    live = True
    workload = None

    @property
    @abstractmethod
    def name(self) -> str:
        """What results and messages call it."""

    @abstractmethod
    def _open(self) -> "Video": ...

    @abstractmethod
    def _arrivals(self) -> "Iterator[Decoded | Unreadable]": ...

    @property
    def fingerprint(self) -> str:
        return f"live {self.name}"

    def parts(self, start: int) -> list[Self]:
        return [self][start:]

    def read(self, start: int) -> Iterator[Frame | Unreadable]:
        """Yield what arrives from now on, numbered from `start`."""
        for number, item in enumerate(self._arrivals(), start):
            if isinstance(item, Unreadable):
                yield item
            else:
                yield video_frame(item.picture(), self.name, number, time.time())

    @property
    def rate(self) -> float:
        """Frames a second. Asking opens the source."""
        with self._open() as video:
            return float(video.rate)

    def describe(self) -> Facts:
        with self._open() as video:
            return video.describe() | {"kind": "live video"}


@dataclass(frozen=True)
class Camera(Live):
    """A network stream. Opening it, and each read, gives up after `timeout` seconds."""

    url: str = field(repr=False)
    timeout: float = 10

    def __post_init__(self) -> None:
        if self.url.partition("://")[0] not in SCHEMES:
            raise InputError(f"{self.name}: a stream's URL starts with {', '.join(SCHEMES)}")

    def __repr__(self) -> str:
        return f"Camera({self.name!r})"

    @property
    def name(self) -> str:
        return redact(self.url)

    def _open(self) -> "Video":
        from foveate.operators.sources.decoding import Video

        return Video.open(self.url, self.name, _NETWORK_OPTIONS, self.timeout)

    def _arrivals(self) -> "Iterator[Decoded | Unreadable]":
        with self._open() as video:
            yield from video.frames()


@dataclass(frozen=True)
class Replay(Live):
    """A video file, played at `speed` times its own rate."""

    path: Path
    loop: bool = False
    speed: float = 1

    def __post_init__(self) -> None:
        if not is_video(self.path):
            raise InputError(f"{self.path}: only a video file can be replayed")
        if not self.speed > 0:
            raise InputError(f"{self.path}: the speed of a replay must be above 0")
        self.describe()

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def rate(self) -> float:
        return super().rate * self.speed

    def _open(self) -> "Video":
        from foveate.operators.sources.decoding import Video

        return Video.open_file(self.path)

    def _arrivals(self) -> "Iterator[Decoded | Unreadable]":
        began = time.monotonic()
        while True:
            with self._open() as video:
                played = 0.0
                for item in video.frames():
                    if not isinstance(item, Unreadable):
                        played = item.time
                        time.sleep(max(began + played / self.speed - time.monotonic(), 0))
                    yield item
                began += (played + 1 / video.rate) / self.speed
            if not self.loop:
                return
