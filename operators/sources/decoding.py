"""Video files and streams, decoded through FFmpeg."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Self

import av
from av.container import InputContainer

from foveate.operators.picture import Picture
from foveate.operators.sources.planes import to_picture
from foveate.operators.sources.scene import Facts
from foveate.stream.protocols import InputError, Unreadable

DEFAULT_RATE = Fraction(25)
MAX_FRAME_PIXELS = 150_000_000
END_TOLERANCE = 0.5
"""Seconds by which the data may fall short of the declared duration."""
DOWNLOAD_OPTIONS = {
    "protocol_whitelist": "http,https,tcp,tls,httpproxy",
    "tls_verify": "1",
    "reconnect": "1",
    "reconnect_delay_max": "8",
}


class Decoded(NamedTuple):
    frame: av.VideoFrame
    time: float
    """Seconds from the start."""

    def picture(self) -> Picture:
        return to_picture(self.frame)


@dataclass(frozen=True)
class Video:
    """An open video, to be read once. `name` is what messages call it."""

    container: InputContainer
    stream: av.VideoStream
    name: str

    @classmethod
    def open_file(cls, path: Path) -> Self:
        return cls.open(str(path.absolute()), str(path), {"protocol_whitelist": "file"})

    @classmethod
    def open(
        cls,
        location: str,
        name: str,
        options: dict[str, str],
        timeout: float | None = None,
        driver: str | None = None,
    ) -> Self:
        limits = {"max_pixels": str(MAX_FRAME_PIXELS)}
        try:
            container = av.open(location, format=driver, options=options | limits, timeout=timeout)
        except av.FFmpegError as error:
            cause = _cause(error)
        else:
            stream = container.streams.best("video")
            if isinstance(stream, av.VideoStream) and stream.codec_context is not None:
                # With more threads, what becomes of damaged data would depend on their timing.
                stream.codec_context.thread_count = 1
                return cls(container, stream, name)
            container.close()
            cause = "no video that can be decoded"
        # Raised out here so that it does not carry FFmpeg's error, which holds the whole URL.
        raise InputError(f"{name}: not a readable video ({cause})")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    @property
    def rate(self) -> Fraction:
        """Frames a second, as declared."""
        rate = self.stream.guessed_rate or self.stream.average_rate or DEFAULT_RATE
        return Fraction(rate.numerator, rate.denominator)

    @property
    def is_stamped(self) -> bool:
        """Whether the frames carry times. If not, FFmpeg makes them up from a rate it assumes."""
        return not self.container.format.flags & av.format.Flags.no_timestamps.value

    @property
    def duration(self) -> float | None:
        return self.container.duration / av.time_base if self.container.duration else None

    @property
    def length(self) -> int | None:
        """An estimate of the number of frames."""
        return self.stream.frames or round((self.duration or 0) * self.rate) or None

    def first(self) -> Decoded:
        for item in self.frames():
            if isinstance(item, Decoded):
                return item
        raise InputError(f"{self.name}: no frame can be decoded")

    def describe(self) -> Facts:
        first = self.first()
        width, height = first.picture().size
        facts = {
            "kind": "video",
            "codec": self.stream.codec_context.codec.canonical_name,
            "width": width,
            "height": height,
            "type": first.frame.format.name,
            "rate": round(float(self.rate), 3),
            "frames": self.length,
            "seconds": self.duration,
        }
        return {key: fact for key, fact in facts.items() if isinstance(fact, str | int | float)}

    def frames(self, keys_only: bool = False) -> Iterator[Decoded | Unreadable]:
        """Every frame in the order shown, with `Unreadable` in the place of damaged ones."""
        # AVI records only decoding times; FFmpeg's guesses at the rest come out of order.
        by_decoding = self.container.format.name == "avi"
        origin = None if by_decoding else self.stream.start_time
        tick, step = self.stream.time_base, 1 / self.rate
        time = -step
        for frame in self._decode(keys_only):
            stamp = None
            if not isinstance(frame, Unreadable):
                stamp = frame.dts if by_decoding else frame.pts
            if stamp is None or not tick:
                time += step
            else:
                origin = stamp if origin is None else origin
                time = Fraction((stamp - origin) * tick.numerator, tick.denominator)
            if isinstance(frame, Unreadable):
                yield frame
            elif frame.is_corrupt:
                yield Unreadable(f"{self.name}: the frame at {float(time):.2f} s is damaged")
            else:
                yield Decoded(frame, float(time))

    def _decode(self, keys_only: bool) -> Iterator[av.VideoFrame | Unreadable]:
        reached, cut, failure = 0.0, False, None
        try:
            # Sound counts towards the declared duration, so its packets are looked at too.
            for packet in self.container.demux():
                if not packet.size:
                    continue
                if packet.pts is not None and packet.time_base:
                    end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    reached = max(reached, end)
                cut = packet.is_corrupt
                if packet.stream_index != self.stream.index:
                    continue
                if not keys_only:
                    yield from self._decode_packet(packet)
                elif packet.is_keyframe:
                    yield from self._decode_alone(packet)
        except av.FFmpegError as error:
            failure = _cause(error)
        yield from self._decode_packet(None)
        if failure or cut or 0 < reached < (self.duration or 0) - END_TOLERANCE:
            yield Unreadable(f"{self.name}: ends early ({failure or 'truncated'})")

    def _decode_alone(
        self, packet: "av.Packet[av.stream.Stream]"
    ) -> Iterator[av.VideoFrame | Unreadable]:
        """A decoder that reorders frames would hold this one back until more key frames came."""
        for each in (packet, None):
            for frame in self._decode_packet(each):
                if not isinstance(frame, Unreadable) and frame.dts is None:
                    frame.dts = packet.dts
                yield frame
        self.stream.codec_context.flush_buffers()

    def _decode_packet(
        self, packet: "av.Packet[av.stream.Stream] | None"
    ) -> Iterator[av.VideoFrame | Unreadable]:
        try:
            yield from self.stream.codec_context.decode(packet)
        except av.FFmpegError as error:
            yield Unreadable(f"{self.name}: damaged data ({_cause(error)})")


def _cause(error: av.FFmpegError) -> str:
    """The error without the location, which may hold a password."""
    return "timed out" if isinstance(error, av.ExitError) else str(error.strerror)
