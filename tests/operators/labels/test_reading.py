import json

import numpy as np
import pytest

from foveate.operators.labels import read_labels
from tests.operators.labels.samples import CAR, coco, objects, refusal, voc


def test_a_folder_is_read_without_its_clutter(write):
    write("a.jpg")
    write("a.xml", voc())
    for name in ("README.txt", "._a.xml", ".cache/b.xml"):
        write(name, "not labels")
    write("settings.json", {"zoom": 2})
    assert objects(".") == CAR


def test_a_folder_of_two_formats_is_refused(write):
    write("a.xml", voc())
    write("l.json", coco())
    assert "Pascal VOC: a.xml; COCO: l.json" in refusal(".")


def test_training_and_test_sets_are_not_merged(write):
    for name, pictures in (("train", "ab"), ("test", "cd")):
        rows = [f"{write(f'{picture}.jpg')},1,2" for picture in pictures]
        write(f"{name}.csv", "\n".join(["image,x,y", *rows]))
    assert "several data sets (test.csv, train.csv)" in refusal(".")


def test_what_is_not_labels_is_refused(write):
    assert "no label files" in refusal(".")
    assert refusal("absent.json") == "absent.json: no such file or folder"
    assert (
        refusal(write("a.json", [1]))
        == "a.json: not in a known label format (COCO, labelme, map layer)"
    )


@pytest.mark.parametrize(
    "place",
    [
        "coco/instances_default.json",
        "coco/instances_v2.json",
        "cvat",
        "labelme",
        "yolo",
        "yolo/train.txt",
        "yolo/obj_train_data",
    ],
)
def test_the_photos_give_the_same_boxes_from_every_format(data, place):
    def by_photo(path):
        labels = read_labels(path)
        return sorted(
            (image.path.name, labels.names[index], *box.round(2))
            for image in labels.images
            for index, box in zip(image.classes, image.boxes, strict=True)
        )

    expected = by_photo(data / "labels/photos/voc")
    assert len(expected) == 56
    assert by_photo(data / "labels/photos" / place) == expected


def test_the_tasks_load_unchanged(data):
    paths = sorted(data.glob("tasks/*/*.json"))
    assert len(paths) == 16
    for path in paths:
        rows = json.loads(path.read_text())["annotations"]
        for image in read_labels(path).images:
            written = [row["bbox"] for row in rows if row["image_id"] == image.image_id]
            corner, extent = np.hsplit(np.reshape(written, (-1, 4)), 2)
            assert np.array_equal(image.boxes, np.hstack([corner, corner + extent]))


def test_other_public_labels_load_whole(data):
    trees = objects(data / "rasters/OSBS_029.csv")
    assert len(trees) == 61
    assert trees == objects(data / "rasters/OSBS_029.xml")
    assert len(objects(data / "labels/labelme_xml")) == 22
    assert len(objects(data / "labels/dota", classes=["large-vehicle"])) == 50
    people = read_labels(data / "video/pets09_gt.txt").images
    assert [(i.path.name, i.frame) for i in people] == [("pets09.avi", n) for n in range(795)]
    assert sum(len(image.boxes) + len(image.ignored) for image in people) == 4650
