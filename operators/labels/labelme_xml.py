"""The LabelMe web tool: an XML file of polygons for each picture."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

from foveate.operators.labels import voc
from foveate.operators.labels.document import Document, child_text
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import Shape, Sheet, declared_size


def recognise(document: Document) -> bool:
    marks = ("imagesize", "object/polygon/pt", "object/segm")
    return voc.recognise(document) and any(document.xml.findall(mark) for mark in marks)


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    path, root = document.path, document.xml
    shapes = [
        Shape.around(f"{path}, object {count}", child_text(element, "name"), _outline(element))
        for count, element in enumerate(root.iter("object"), 1)
        if child_text(element, "deleted") != "1"
    ]
    width, height = child_text(root, "imagesize/ncols"), child_text(root, "imagesize/nrows")
    picture = finder.described(path, child_text(root, "filename"))
    yield Sheet(path, picture, shapes, declared_size(str(path), width, height))


def _outline(element: Element) -> list[str]:
    if points := element.findall("polygon/pt"):
        return [child_text(point, axis) for point in points for axis in "xy"]
    return [child_text(element, f"segm/box/{corner}") for corner in voc.CORNERS]
