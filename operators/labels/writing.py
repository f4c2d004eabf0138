"""Labels as a COCO document."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Mark(NamedTuple):
    box: Sequence[float]
    label: str
    crowd: bool = False


class Marks(NamedTuple):
    """A picture's file name, its width and height, and what is marked on it."""

    name: str
    size: tuple[int, int]
    marks: Sequence[Mark]


def as_coco(pictures: dict[int, Marks], classes: Sequence[str]) -> dict[str, Any]:
    """`pictures` go by their ids."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (name, (width, height), marks) in pictures.items():
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for (x0, y0, x1, y1), label, crowd in marks:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": classes.index(label) + 1,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": (x1 - x0) * (y1 - y0),
                    "iscrowd": int(crowd),
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    return {"images": images, "annotations": annotations, "categories": categories}
