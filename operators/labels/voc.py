"""Pascal VOC: an XML file for each picture. Corners are taken as written."""

from collections.abc import Iterable

from foveate.operators.labels.document import Document, child_text
from foveate.operators.labels.finder import Finder
from foveate.operators.labels.sheet import Shape, Sheet, declared_size

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def recognise(document: Document) -> bool:
    return document.xml.tag == "annotation"


def read(document: Document, finder: Finder) -> Iterable[Sheet]:
    path, root = document.path, document.xml
    shapes = [
        Shape.between(
            f"{path}, object {count}",
            child_text(element, "name"),
            [child_text(element, f"bndbox/{corner}") for corner in CORNERS],
        )
        for count, element in enumerate(root.iter("object"), 1)
    ]
    size = declared_size(str(path), child_text(root, "size/width"), child_text(root, "size/height"))
    yield Sheet(path, finder.described(path, child_text(root, "filename")), shapes, size)
