"""Small label files, and a plain view of what is read from them."""

from pathlib import Path

import pytest

from foveate.operators.labels import read_labels
from foveate.stream.protocols import InputError

CAR = [("car", 10, 20, 40, 60)]


def objects(path, **options):
    """(class, x0, y0, x1, y1) for each box, in the order read."""
    labels = read_labels(Path(path), **options)
    return [
        (labels.names[index], *box)
        for image in labels.images
        for index, box in zip(image.classes, image.boxes.round(2).tolist(), strict=True)
    ]


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        read_labels(Path(path), **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def coco(*rows, picture="a.jpg", names=None, **image):
    rows = rows or [{}]
    return {
        "images": [{"id": 0, "file_name": picture, **image}],
        "categories": [{"id": id, "name": name} for id, name in (names or {0: "car"}).items()],
        "annotations": [
            {"image_id": 0, "category_id": 0, "bbox": [10, 20, 30, 40], **row} for row in rows
        ],
    }


def voc(name="car", box=(10, 20, 40, 60), picture="a.jpg"):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
    return (
        f"<annotation><filename>{picture}</filename><size><width>0</width><height>0</height></size>"
        f"<object><name>{name}</name><bndbox>{corners}</bndbox></object></annotation>"
    )
