"""From a decoded video frame to a `Picture`, without a copy where the planes allow it."""

from functools import cache

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange
from numpy.typing import NDArray

from foveate.operators.picture import COLOUR_PLANES, GREY, Bytes, Picture

_HALVED = ("yuv420p", "yuvj420p")
_USABLE = (*_HALVED, "yuv444p", "yuvj444p", "gray")

_BT601 = (0.299, 0.114)
_BT2020 = (0.2627, 0.0593)
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 7: (0.212, 0.087), 9: _BT2020, 10: _BT2020}
"""The shares of red and blue in luma, by H.273 matrix code. Anything else is taken as BT.601."""
_LIMITED_BLACK = 16
_LIMITED_GAINS = (255 / 219, 255 / 224, 255 / 224)


def to_picture(frame: av.VideoFrame) -> Picture:
    """The frame as a player shows it."""
    layout = frame.format
    if layout.is_rgb or layout.has_palette or layout.is_bayer:
        return Picture.from_array(to_rgb(frame))
    grey = len(layout.components) < COLOUR_PLANES
    if grey:
        limited = frame.color_range == ColorRange.MPEG
    else:
        limited = frame.color_range != ColorRange.JPEG and not layout.name.startswith("yuvj")
    usable = frame
    if layout.name not in _USABLE:
        levels = ColorRange.MPEG if limited else ColorRange.JPEG
        usable = frame.reformat(
            format="gray" if grey else "yuv420p", src_color_range=levels, dst_color_range=levels
        )
    planes = tuple(_upright(_view(plane), frame) for plane in usable.planes)
    if grey:
        return Picture((_expand(planes[0]),) if limited else planes)
    to_standard = _to_standard(_LUMA_WEIGHTS.get(frame.colorspace, _BT601), limited)
    return Picture(planes, usable.format.name in _HALVED, to_standard)


def to_rgb(frame: av.VideoFrame) -> Bytes:
    """(height, width, 3), upright, in memory of its own."""
    return np.array(_upright(np.asarray(frame.to_ndarray(format="rgb24"), np.uint8), frame))


def _view(plane: VideoPlane) -> Bytes:
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
    rows.flags.writeable = False  # The decoder predicts later frames from this memory.
    return rows[:, : plane.width]


def _expand(luma: Bytes) -> Bytes:
    levels = (np.arange(256) - _LIMITED_BLACK) * _LIMITED_GAINS[0]
    return np.asarray(cv2.LUT(luma, levels.round().clip(0, 255).astype(np.uint8)), np.uint8)


def _upright(pixels: Bytes, frame: av.VideoFrame) -> Bytes:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return pixels
    # The display matrix takes (x, y) to (a·x + c·y, b·x + d·y), and so may mirror as well as turn.
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5]
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])


@cache
def _to_standard(weights: tuple[float, float], limited: bool) -> NDArray[np.float32] | None:
    if weights == _BT601 and not limited:
        return None
    linear = _from_rgb(*_BT601) @ np.linalg.inv(_from_rgb(*weights))
    if limited:
        linear *= _LIMITED_GAINS
    black = (_LIMITED_BLACK if limited else 0, GREY, GREY)
    return np.column_stack([linear, (0, GREY, GREY) - linear @ black]).astype(np.float32)


def _from_rgb(red: float, blue: float) -> NDArray[np.float64]:
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)])
