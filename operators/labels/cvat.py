"""CVAT's XML, for images and for video."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from foveate.operators.labels.document import Document, child_text
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import Shape, Sheet, declared_size, numbers, whole_number
from foveate.stream.protocols import InputError


def recognise(document: Document) -> bool:
    return document.xml.tag == "annotations"


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    path, root = document.path, document.xml
    if root.find("track") is not None:
        yield from _tracks(document, finder)
    for image in root.iterfind("image"):
        name = image.get("name", "")
        where = f"{path}, image {name!r}"
        shapes = [shape for each in image for shape in _shapes(where, each, each.get("label", ""))]
        size = declared_size(where, image.get("width"), image.get("height"))
        if finder.video:
            yield Sheet(
                path, finder.video, shapes, size, frame=whole_number(where, image.get("id"))
            )
        else:
            yield Sheet(path, finder.named(path, name), shapes, size)


def _tracks(document: Document, finder: Finder) -> Iterable[Sheet]:
    """CVAT writes out the boxes between key frames too, so there is nothing to interpolate."""
    path, root = document.path, document.xml
    if len({track.get("task_id") for track in root.iterfind("track")}) > 1:
        raise InputError(f"{path}: holds the tracks of several videos; export each task alone")
    frames: dict[int, list[Shape]] = defaultdict(list)
    for track in root.iterfind("track"):
        for element in track:
            where = f"{path}, track {track.get('id')}, frame {element.get('frame')}"
            if element.get("outside") != "1":
                frame = whole_number(where, element.get("frame"))
                frames[frame] += _shapes(where, element, track.get("label", ""))
    width, height = (child_text(root, f"meta//original_size/{x}") for x in ("width", "height"))
    size = declared_size(str(path), width, height)
    locate = finder.footage(path, child_text(root, "meta//source"), counts_from=0)
    for index, shapes in sorted(frames.items()):
        picture, frame_in_video = locate(index)
        yield Sheet(path, picture, shapes, size, frame=frame_in_video)


def _shapes(where: str, element: Element, name: str) -> list[Shape]:
    def attributes(*keys: str) -> list[float]:
        return numbers(where, map(element.get, keys))

    angle = math.radians(attributes("rotation")[0] if element.get("rotation") else 0)
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    outline = element.get("points", "")
    match element.tag:
        case "tag":
            return []
        case "box" if not angle:
            return [Shape.between(where, name, attributes("xtl", "ytl", "xbr", "ybr"))]
        case "box":
            x0, y0, x1, y1 = attributes("xtl", "ytl", "xbr", "ybr")
            extent = ((x1 - x0) * cos + (y1 - y0) * sin, (x1 - x0) * sin + (y1 - y0) * cos)
            return [Shape.centred(where, name, [(x0 + x1) / 2, (y0 + y1) / 2, *extent])]
        case "ellipse":
            x, y, rx, ry = attributes("cx", "cy", "rx", "ry")
            extent = (2 * math.hypot(rx * cos, ry * sin), 2 * math.hypot(rx * sin, ry * cos))
            return [Shape.centred(where, name, [x, y, *extent])]
        case "mask":
            return [Shape.cornered(where, name, attributes("left", "top", "width", "height"))]
        case "polygon" | "polyline":
            return [Shape.around(where, name, re.split("[,;]", outline))]
        case "points":
            return [Shape.point(where, name, point.split(",")) for point in outline.split(";")]
    raise InputError(f"{where}: cannot make a box of a <{element.tag}>")
