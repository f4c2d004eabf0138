"""A copy of a video with the detections drawn on it."""

import base64
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from foveate.operators.atomic import publish, writing
from foveate.operators.detections import Detections
from foveate.operators.frame import Attention, Result
from foveate.operators.picture import Bytes
from foveate.operators.sinks.drawing import draw_attention, draw_detections
from foveate.operators.sinks.h264 import write_h264
from foveate.operators.sinks.spool import Mark, Spool, hidden_beside
from foveate.operators.sources.decoding import Decoded, Video
from foveate.operators.sources.listing import File
from foveate.operators.sources.planes import to_rgb
from foveate.stream.protocols import InputError, State


class AnnotatedVideo:
    """A `Sink`. Results carry no pixels, so `finish` decodes the video again to draw on it."""

    def __init__(self, output: Path, video: File, overlay: bool = False) -> None:
        self._video, self._overlay = video, overlay
        self._spool = Spool(output)
        self.fingerprint = str(self._spool.output)
        self._draft = hidden_beside(self._spool.output, ".draft")
        self._published: Mark | None = None

    def open(self, state: State) -> None:
        lost = state is not None and not self._spool.path.exists()
        self._published = state if lost and self._is_published(state) else None
        if self._published is None:
            self._spool.open(state, header=b"")

    def write(self, result: Result) -> None:
        self._spool.write(json.dumps(_record(result, self._overlay)).encode() + b"\n")

    def commit(self) -> State:
        return self._published or self._spool.commit()

    def finish(self) -> None:
        if self._published is not None:
            return
        mark = self._spool.commit()
        try:
            with self._video.open_video() as video, writing(self._spool.output):
                write_h264(self._draft, self._drawn(video), video.rate, _comment(mark))
                publish(self._draft, self._spool.output)
        finally:
            self._draft.unlink(missing_ok=True)
        self._published = mark
        self._spool.discard()

    def close(self) -> None:
        self._spool.close()

    def discard(self) -> None:
        self._spool.discard()

    def _is_published(self, mark: Mark) -> bool:
        try:
            with Video.open_file(self._spool.output) as video:
                return video.container.metadata.get("comment") == _comment(mark)
        except InputError:
            return False

    def _drawn(self, video: Video) -> Iterator[tuple[float, Bytes]]:
        with self._spool.path.open() as lines:
            spooled = map(json.loads, lines)
            due = next(spooled, None)
            for number, item in enumerate(video.frames()):
                if not isinstance(item, Decoded):
                    continue
                rgb = to_rgb(item.frame)
                if due is not None and number == due["frame"]:
                    _draw(rgb, due)
                    due = next(spooled, None)
                yield item.time, rgb
        if due is not None:
            raise InputError(f"{self._video}: changed while it was being read")


def _record(result: Result, overlay: bool) -> dict[str, Any]:
    found, attention = result.detections, result.attention
    record = {
        "frame": result.place.frame,
        "names": found.names,
        "columns": [column.tolist() for column in (found.boxes, found.scores, found.classes)],
        "tracks": None if found.tracks is None else found.tracks.tolist(),
    }
    if overlay and attention is not None:
        packed = base64.b64encode(zlib.compress(attention.heat.tobytes())).decode()
        record["heat"] = packed, attention.heat.shape, attention.cell
    return record


def _draw(rgb: Bytes, record: dict[str, Any]) -> None:
    if "heat" in record:
        packed, shape, cell = record["heat"]
        heat = np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8)
        draw_attention(rgb, Attention(heat.reshape(shape), cell))
    boxes, scores, classes = record["columns"]
    columns = np.reshape(boxes, (-1, 4)), np.array(scores), np.array(classes, np.int64)
    tracks = None if record["tracks"] is None else np.array(record["tracks"], np.int64)
    draw_detections(rgb, Detections(*columns, tuple(record["names"]), tracks=tracks))


def _comment(mark: Mark) -> str:
    """Ties the video to the commit that it shows, for a run that crashes just after publishing."""
    return "Foveate {:x}-{:08x}".format(*mark)
