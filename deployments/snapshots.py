"""`foveate snapshot` as a function."""

import logging
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import groupby, takewhile
from math import inf
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.deployments.models import Location
from foveate.operators.atomic import require_writable, write_whole, writing
from foveate.operators.frame import Frame
from foveate.operators.sources.files import Clip
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.listing import list_files
from foveate.operators.sources.live import Camera
from foveate.operators.urls import is_url
from foveate.stream.protocols import InputError

log = logging.getLogger(__name__)

CAMERA_SECONDS = 60.0
LOOKS_A_PERIOD = 200
"""Frames weighed for each one that is saved, at most."""
THUMBNAIL = (64, 48)
NOISE = 8
"""Grey levels by which a thumbnail's pixel may differ while nothing has happened."""
RETRY_SECONDS = 2.0
QUALITY = 95


def snapshot(
    source: Location,
    folder: Location,
    *,
    count: int = 30,
    over: float | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> list[Path]:
    """Save up to `count` varied frames of a camera or a video file, to label.

    The first `over` seconds (a minute of a camera, or all of a file) are cut into `count` periods.
    Each gives the frame least like those saved so far, unless it shows nothing new.
    """
    if count < 1 or not (over is None or 0 < over < inf):
        raise InputError("the count and the duration must be above 0")
    folder, live = Path(folder), is_url(str(source))
    require_writable(folder, folder if folder.exists() else folder.parent)
    if live:
        over = over or CAMERA_SECONDS
        frames = _watch(Camera(str(source), fps=LOOKS_A_PERIOD * count / over), over)
    else:
        over = over or _duration(Path(source))
        frames = _play(Path(source), over)
    with writing(folder):
        folder.mkdir(exist_ok=True)
    saved: list[Path] = []
    seen: list[NDArray[np.int16]] = []
    period = over / count
    for _, candidates in groupby(frames, lambda timed: timed[0] // period):
        scored = ((_novelty(frame, seen), frame) for _, frame in candidates)
        novelty, frame = max(scored, key=lambda pair: pair[0])
        if novelty > 0:
            seen.append(_thumbnail(frame))
            saved.append(_save(frame, folder, live))
        progress(1 / count)
    return saved


def _watch(camera: Camera, seconds: float) -> Iterator[tuple[float, Frame]]:
    """Frames with the seconds since the first, through any outage that comes after it."""
    began = inf
    while time.monotonic() - began < seconds:
        try:
            for item in camera.read(0):
                began = min(began, time.monotonic())
                if (elapsed := time.monotonic() - began) >= seconds:
                    return
                if isinstance(item, Frame) and item.place.fault is None:
                    yield elapsed, item
        except InputError as error:
            if began == inf:
                raise
            log.warning("%s; trying again", error)
        time.sleep(RETRY_SECONDS)


def _play(path: Path, seconds: float) -> Iterator[tuple[float, Frame]]:
    if not is_video(path):
        raise InputError(f"{path}: snapshots come from a camera's URL or a video file")
    items = Clip(list_files(path)[0]).read(0)
    timed = ((item.place.time or 0, item) for item in items if isinstance(item, Frame))
    return takewhile(lambda pair: pair[0] < seconds, timed)


def _duration(path: Path) -> float:
    from foveate.operators.sources.decoding import Video

    if path.is_file():
        with Video.open_file(path) as video:
            if video.duration:
                return video.duration
    # A raw stream does not say how long it is.
    return max((seconds for seconds, _ in _play(path, inf)), default=0) + 1e-3


def _thumbnail(frame: Frame) -> NDArray[np.int16]:
    small = cv2.resize(frame.picture.planes[0], THUMBNAIL, interpolation=cv2.INTER_AREA)
    return small.astype(np.int16)


def _novelty(frame: Frame, seen: list[NDArray[np.int16]]) -> float:
    """The pixels of its thumbnail that differ from the most similar one's."""
    if not seen:
        return inf
    return float((np.abs(_thumbnail(frame) - seen) > NOISE).sum(axis=(1, 2)).min())


def _save(frame: Frame, folder: Path, live: bool) -> Path:
    place = frame.place
    if live:
        stem = f"{datetime.fromtimestamp(place.time or 0):%Y%m%d-%H%M%S-%f}"
    else:
        stem = f"{Path(place.source).stem}-{place.frame:06d}"
    bgr, path = frame.picture.to_rgb()[..., ::-1], folder / f"{stem}.jpg"
    write_whole(path, cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes())
    return path
