"""Frames for viewers. They ask for each one, so a stalled or absent viewer costs nothing."""

import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from foveate.deployments.service.service import Service
from foveate.deployments.web.pictures import heat_png, jpeg, listed
from foveate.operators.frame import Frame
from foveate.operators.sources.pictures import read_picture
from foveate.stream.protocols import InputError

LEAST_INTERVAL = 0.2
SHARE_OF_A_CORE = 0.03
"""For each stream that is watched, however many watch it."""
PATIENCE = 2.0
HELD_BYTES = 128e6
"""Of frames that were shown, and that a correction may therefore name."""
KEPT = 8
"""Further views on which someone has paused."""


@dataclass(frozen=True)
class View:
    number: int
    stream: str
    frame: Frame
    jpeg: bytes
    facts: dict[str, Any]
    fresh_until: float


class Views:
    def __init__(self) -> None:
        self._held: deque[View] = deque()
        self._kept: deque[View] = deque(maxlen=KEPT)
        self._numbers = count(1)
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._holding = threading.Lock()

    def latest(self, service: Service, stream: str) -> View | None:
        """A new view if one is due and the stream gives one, and otherwise the last."""
        last, turn = self.last(stream), self._turns[stream]
        if (last is None or time.monotonic() > last.fresh_until) and turn.acquire(blocking=False):
            try:
                self._take(service, stream)
            finally:
                turn.release()
        return self.last(stream)

    def last(self, stream: str) -> View | None:
        with self._holding:
            return next((view for view in reversed(self._held) if view.stream == stream), None)

    def held(self, stream: str, number: int) -> View:
        with self._holding:
            for view in (*self._held, *self._kept):
                if (view.stream, view.number) == (stream, number):
                    return view
        raise InputError(f"view {number} is no longer held; take a new one")

    def keep(self, stream: str, number: int) -> None:
        self._kept.append(self.held(stream, number))

    def _take(self, service: Service, stream: str) -> None:
        asked, started = time.monotonic(), time.thread_time()
        frame = service.engine.glimpse(stream, PATIENCE) or _last_still(service, stream)
        result = frame and service.monitors[stream].result_of(frame.place, PATIENCE)
        if not (frame and result) or frame.picture.size != frame.place.scene_size:
            return
        number, (width, height), attention = (
            next(self._numbers),
            frame.picture.size,
            result.attention,
        )
        facts = {
            "view": number,
            "width": width,
            "height": height,
            "frame": frame.place.frame,
            "model": result.model,
            "detections": listed(result.detections),
            "attention": attention
            and {
                "png": heat_png(attention.heat),
                "size": [side * attention.cell for side in attention.heat.shape[::-1]],
            },
        }
        picture = jpeg(frame.picture)
        rest = max(LEAST_INTERVAL, (time.thread_time() - started) / SHARE_OF_A_CORE)
        with self._holding:
            self._held.append(View(number, stream, frame, picture, facts, asked + rest))
            while len(self._held) > 1 and len(self._held) * 3 * width * height > HELD_BYTES:
                self._held.popleft()


def _last_still(service: Service, stream: str) -> Frame | None:
    """A folder of pictures may be done before anyone looks."""
    for result in service.monitors[stream].since(0)[0][-1:]:
        place = result.place
        if (
            place.time is None
            and not service.monitors[stream].scene
            and Path(place.source).is_file()
        ):
            return Frame(read_picture(place.source), place)
    return None
