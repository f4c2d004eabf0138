"""What the video benchmarks share."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import DATA
from foveate.operators.picture import Bytes
from foveate.operators.sources.decoding import Decoded, Video
from foveate.operators.sources.planes import to_rgb

VIDEO = DATA / "video"
PETS = VIDEO / "pets09.avi"
FIRST_SCORED = 300
"""The model's labels, and the tracker's settings, come from the frames before this one."""


def frames_of(path: Path) -> Iterator[tuple[float, Bytes]]:
    """(seconds, RGB)"""
    with Video.open_file(path) as video:
        for item in video.frames():
            if isinstance(item, Decoded):
                yield item.time, to_rgb(item.frame)
