"""A model's worst mistakes, as small pictures with their boxes."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageColor

from foveate.operators.detections import Floats, centres, extents, sizes
from foveate.operators.labels.pixels import Still
from foveate.operators.picture import Bytes, Window
from foveate.operators.scoring import Evaluation, Matches
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.pictures import read_frames

SHOWN = 18
SIDE = 256
"""Of a thumbnail, in pixels."""
CONTEXT = 2.2
"""How many times its box a thumbnail spans."""
SMALLEST_VIEW = 48
COLOURS = {"label": "#22c55e", "detection": "#38bdf8", "mistake": "#f43f5e"}


@dataclass(eq=False)
class Mistake:
    matches: Matches
    box: Floats
    name: str
    score: float
    """For a miss, the score at which it would have been found, or -inf."""
    jpeg: bytes = b""


@dataclass(frozen=True)
class Gallery:
    title: str
    explanation: str
    total: int
    worst: list[Mistake]


def galleries(evaluation: Evaluation, names: Sequence[str], threshold: float) -> list[Gallery]:
    misses: list[Mistake] = []
    false_alarms: list[Mistake] = []
    unlabelled: list[Mistake] = []
    for each in evaluation.matches:
        image, found, found_at = each.image, each.detections, each.found_at
        for row in np.flatnonzero(each.missed(threshold)):
            misses += [Mistake(each, image.boxes[row], names[image.classes[row]], found_at[row])]
        alone = each.unlabelled()
        for row in np.flatnonzero(each.false_alarms & (found.scores >= threshold)):
            name = found.names[found.classes[row]]
            false_alarms += [Mistake(each, found.boxes[row], name, found.scores[row])]
            if alone[row]:
                unlabelled += false_alarms[-1:]
    result = [
        Gallery(
            "Misses",
            "Labelled objects that were not found, the lowest scores and largest boxes first.",
            len(misses),
            heapq.nsmallest(SHOWN, misses, lambda miss: (miss.score, -float(sizes(miss.box)))),
        ),
        _most_confident(
            "False alarms",
            "Detections that match no label, the most confident first.",
            false_alarms,
        ),
        _most_confident(
            "Likely missing labels",
            "The false alarms that touch no label at all. If they show real objects, label them.",
            unlabelled,
        ),
    ]
    _photograph([mistake for gallery in result for mistake in gallery.worst], threshold)
    return result


def _most_confident(title: str, explanation: str, mistakes: list[Mistake]) -> Gallery:
    worst = heapq.nlargest(SHOWN, mistakes, lambda mistake: mistake.score)
    return Gallery(title, explanation, len(mistakes), worst)


def _photograph(mistakes: Iterable[Mistake], threshold: float) -> None:
    by_file: dict[Path, list[Mistake]] = defaultdict(list)
    for mistake in sorted(mistakes, key=lambda mistake: mistake.matches.image.frame or 0):
        by_file[mistake.matches.image.path].append(mistake)
    for path, group in by_file.items():
        for mistake, (window, pixels) in zip(group, _views(path, group), strict=True):
            mistake.jpeg = _thumbnail(mistake, window, pixels, threshold)


def _views(path: Path, mistakes: list[Mistake]) -> Iterator[tuple[Window, Bytes]]:
    """The surroundings of each mistake, from one pass over a video or one opening of a scene."""
    if is_video(path):
        frames = read_frames(path, [mistake.matches.image.frame or 0 for mistake in mistakes])
        for mistake, frame in zip(mistakes, frames, strict=True):
            window = _window(mistake.box, frame.size)
            yield window, frame.to_rgb(window)
    else:
        first = Still.of(mistakes[0].matches.image)
        for mistake in mistakes:
            still = replace(first, window=mistake.matches.image.window or first.window)
            window = _window(mistake.box, still.size)
            yield window, still.read(window).to_rgb()


def _window(box: Floats, size: tuple[int, int]) -> Window:
    extent = np.minimum(round(max(CONTEXT * extents(box).max(), SMALLEST_VIEW)), size)
    corner = (centres(box) - extent / 2).clip(0, size - extent).astype(int)
    x0, y0, x1, y1 = map(int, (*corner, *(corner + extent)))
    return x0, y0, x1, y1


def _thumbnail(mistake: Mistake, window: Window, pixels: Bytes, threshold: float) -> bytes:
    height, width = pixels.shape[:2]
    scale = SIDE / max(width, height)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    canvas = cv2.resize(
        pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    found = mistake.matches.detections
    layers = {
        "label": mistake.matches.image.boxes,
        "detection": found.boxes[found.scores >= threshold],
        "mistake": mistake.box[None],
    }
    for kind, boxes in layers.items():
        placed = ((boxes - np.tile(window[:2], 2)) * scale).clip(-SIDE, 2 * SIDE).round()
        for x0, y0, x1, y1 in placed.astype(int).tolist():
            cv2.rectangle(canvas, (x0, y0), (x1, y1), ImageColor.getrgb(COLOURS[kind]), 2)
    return cv2.imencode(".jpg", canvas[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
