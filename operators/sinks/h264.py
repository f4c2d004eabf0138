"""MP4 files that play in a browser."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from foveate.operators.picture import Bytes

_TICK = Fraction(1, 90_000)
_BT709 = 1
_ENCODER_OPTIONS = {"preset": "veryfast", "crf": "20"}


def write_h264(
    path: Path, frames: Iterable[tuple[float, Bytes]], rate: Fraction | int, comment: str = ""
) -> None:
    """Encode (seconds, RGB) pairs, all at the size of the first, padded to even sides."""
    options = {"movflags": "+faststart"}
    with av.open(str(path.absolute()), "w", "mp4", container_options=options) as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("libx264", rate, _ENCODER_OPTIONS)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base, codec.color_range = "yuv420p", _TICK, ColorRange.MPEG
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.thread_type = "FRAME"
        tick = -1
        for seconds, rgb in frames:
            even = np.pad(rgb, ((0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)), "edge")
            if not codec.is_open:
                codec.height, codec.width = even.shape[:2]
            frame = av.VideoFrame.from_ndarray(even, "rgb24").reformat(
                codec.width,
                codec.height,
                codec.pix_fmt,
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            tick = max(round(seconds / _TICK), tick + 1)  # MP4 needs times that rise.
            frame.pts, frame.time_base = tick, _TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
