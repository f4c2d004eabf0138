"""Sources that run on their own clock: a network camera, and a file that stands in for one."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from foveate.operators.frame import Frame, Place
from foveate.operators.sources.clock import RateCap, StreamClock
from foveate.operators.sources.faults import FaultFinder
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.scene import Facts
from foveate.operators.urls import redact
from foveate.stream.protocols import InputError, Unreadable

if TYPE_CHECKING:
    from foveate.operators.sources.decoding import Decoded, Video

SCHEMES = ("rtsp", "rtsps", "http", "https", "v4l2")
OUTAGE = 10.0
LONGEST_GROUP = 10.0
"""Seconds between key frames."""
USB_OPTIONS = ("video_size", "framerate", "input_format")
_NETWORK_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    # Microseconds. FFmpeg would otherwise study a stream for five seconds after each outage.
    "analyzeduration": "500000",
    "tls_verify": "1",
    # Without "file", a playlist from the network cannot name a local one.
    "protocol_whitelist": "http,https,rtsp,rtsps,rtp,tcp,tls,crypto,httpproxy",
}
_UDP_OPTIONS = {
    "rtsp_transport": "udp",
    "protocol_whitelist": "rtsp,rtp,tcp,udp",
    "buffer_size": str(4 << 20),  # A key frame arrives as hundreds of packets at once.
}


@dataclass(frozen=True, kw_only=True)
class Live(ABC):
    """A `Source` that is its own only `Part`. Its frames' times are Unix seconds."""

    fps: float | None = None
    """The most frames a second to pass on. The others still have to be decoded."""
    keys_only: bool = False
    """Whether to decode key frames alone."""

    live = True
    workload = None

    @property
    @abstractmethod
    def name(self) -> str:
        """What results and messages call it."""

    @abstractmethod
    def _open(self) -> "Video": ...

    @abstractmethod
    def _arrivals(self) -> "Iterator[Decoded | Unreadable]":
        """Frames as they come, dated in Unix seconds."""

    @property
    def fingerprint(self) -> str:
        return f"live {self.name}"

    def parts(self, start: int) -> list[Self]:
        return [self][start:]

    def read(self, start: int) -> Iterator[Frame | Unreadable]:
        """Yield what arrives from now on, numbered from `start`."""
        cap, faults = RateCap(self.fps), FaultFinder()
        wanted = (
            item
            for item in self._arrivals()
            if isinstance(item, Unreadable) or cap.admits(item.time)
        )
        for number, item in enumerate(wanted, start):
            if isinstance(item, Unreadable):
                yield item
                continue
            picture = item.picture()
            place = Place.whole(self.name, picture.size)
            fault = faults.examine(picture, item.time)
            yield Frame(picture, replace(place, frame=number, time=item.time, fault=fault))

    @property
    def rate(self) -> float:
        """The most frames a second that it passes on. Asking opens the source."""
        return min(self._own_rate(), self.fps or inf)

    @property
    def outage(self) -> float:
        """Seconds without a frame after which it counts as lost."""
        return OUTAGE + LONGEST_GROUP * self.keys_only + 2 / (self.fps or inf)

    def _own_rate(self) -> float:
        with self._open() as video:
            return float(video.rate)

    def describe(self) -> Facts:
        with self._open() as video:
            return video.describe() | {"kind": "live video"}


@dataclass(frozen=True)
class Camera(Live):
    """A network stream, or a USB camera such as `v4l2:///dev/video0?video_size=1280x720`.

    Opening a network stream, and each read of it, gives up after `timeout` seconds.
    """

    url: str = field(repr=False)
    timeout: float = 5
    transport: Literal["tcp", "udp"] = "tcp"
    """Of RTSP."""

    def __post_init__(self) -> None:
        if self.url.partition("://")[0] not in SCHEMES:
            raise InputError(f"{self.name}: a stream's URL starts with {', '.join(SCHEMES)}")
        if self._is_usb and (unknown := self._usb_options.keys() - USB_OPTIONS):
            raise InputError(f"{self.name}: {min(unknown)} is none of {', '.join(USB_OPTIONS)}")

    def __repr__(self) -> str:
        return f"Camera({self.name!r})"

    @property
    def name(self) -> str:
        return self.url.partition("?")[0] if self._is_usb else redact(self.url)

    @property
    def _is_usb(self) -> bool:
        return self.url.startswith("v4l2:///")

    @property
    def _usb_options(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query))

    def _open(self) -> "Video":
        from foveate.operators.sources.decoding import Video

        if self._is_usb:
            return Video.open(urlsplit(self.url).path, self.name, self._usb_options, driver="v4l2")
        options = _NETWORK_OPTIONS | (_UDP_OPTIONS if self.transport == "udp" else {})
        return Video.open(self.url, self.name, options, self.timeout)

    def _arrivals(self) -> "Iterator[Decoded | Unreadable]":
        with self._open() as video:
            # HLS comes a segment at a time, of which only the last frame would be the newest.
            clock = StreamClock(paced=video.container.format.name == "hls")
            stamped = video.is_stamped
            for item in video.frames(self.keys_only):
                if not isinstance(item, Unreadable):
                    item = item._replace(time=clock.date(item.time if stamped else None))
                yield item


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

    def _own_rate(self) -> float:
        return super()._own_rate() * self.speed

    def _open(self) -> "Video":
        from foveate.operators.sources.decoding import Video

        return Video.open_file(self.path)

    def _arrivals(self) -> "Iterator[Decoded | Unreadable]":
        began, to_unix = time.monotonic(), time.time() - time.monotonic()
        while True:
            with self._open() as video:
                played = 0.0
                for item in video.frames(self.keys_only):
                    if not isinstance(item, Unreadable):
                        played = item.time
                        due = began + played / self.speed
                        time.sleep(max(due - time.monotonic(), 0))
                        item = item._replace(time=due + to_unix)
                    yield item
                length = played + 1 / video.rate
                if self.keys_only:  # The last key frame is seldom the last frame.
                    length = max(length, video.duration or 0)
                began += length / self.speed
            if not self.loop:
                return
