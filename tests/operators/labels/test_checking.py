from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from foveate.operators.labels import read_labels
from foveate.operators.sources.pictures import read_picture
from tests.operators.labels.samples import CAR, coco, objects, refusal, voc


@pytest.fixture(autouse=True)
def _picture(_empty_folder, write):
    write("a.jpg")


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn_upright", [False, True])
def test_labels_agree_with_pixels_under_exif_rotation(write, orientation, drawn_upright):
    stored, exif = Image.new("L", (100, 80)), Image.Exif()
    stored.paste(255, (10, 25, 40, 65))
    exif[ExifTags.Base.Orientation] = orientation
    stored.save("a.jpg", exif=exif, quality=95)
    ys, xs = np.nonzero(read_picture("a.jpg").planes[0] > 128)
    x0, y0, x1, y1 = map(int, (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1))
    if drawn_upright:
        content = coco({"bbox": [x0, y0, x1 - x0, y1 - y0]}, width=80, height=100)
    else:
        content = coco({"bbox": [10, 25, 30, 40]}, width=100, height=80)
    assert objects(write("l.json", content)) == [("car", x0, y0, x1, y1)]


@pytest.mark.parametrize(("width", "height"), [(200, 160), (80, 100)])
def test_labels_drawn_on_another_size_are_refused(write, width, height):
    message = refusal(write("l.json", coco(width=width, height=height)))
    assert (
        message == f"l.json: the labels were drawn on {width}x{height} pixels, but a.jpg is 100x80"
    )


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ([10, 20, 0, 40], "is empty"),
        ([50, 50, -10, -10], "wrong way round"),
        ([100, 0, 10, 10], "lies outside a.jpg, which is 100x80"),
    ],
)
def test_a_bad_box_is_refused_with_its_place(write, box, cause):
    message = refusal(write("l.json", coco({}, {"bbox": box})))
    assert message.startswith("l.json, annotations.1: ")
    assert cause in message


def test_a_box_may_stick_out(write):
    assert objects(write("a.xml", voc(box=(-5, 70, 9, 99)))) == [("car", -5, 70, 9, 99)]


def test_no_boxes_at_all_is_refused(write):
    assert refusal(write("l.json", coco() | {"annotations": []})) == "l.json: holds no boxes"


@pytest.mark.parametrize("other", ["Small car", "small_car", "small-car"])
def test_one_class_under_two_spellings_is_refused_unless_both_are_named(write, other):
    path = write("l.json", coco({}, {"category_id": 1}, names={0: "small car", 1: other}))
    assert all(word in refusal(path) for word in ("l.json", "'small car'", repr(other)))
    assert "spelled" in refusal(path, classes=[other])
    assert len(read_labels(path, classes=["small car", other]).names) == 2


def test_names_are_sorted_and_only_those_with_boxes(write):
    names = {0: "van", 5: " bus ", 9: "unused"}
    labels = read_labels(write("l.json", coco({}, {"category_id": 5}, names=names)))
    assert labels.names == ("bus", "van")
    assert labels.images[0].classes.tolist() == [1, 0]


def test_a_name_is_the_same_however_it_was_typed(write):
    names = {0: "small car", 1: "small\u00a0\uff43\uff41\uff52"}
    labels = read_labels(write("l.json", coco({}, {"category_id": 1}, names=names)))
    assert labels.names == tuple(labels.category_ids) == ("small car",)
    assert "not text" in refusal(write("l.json", coco(names={0: "\x1b[32mcar"})))


def test_classes_select_by_name(write):
    path = write("l.json", coco({}, {"category_id": 1}, names={0: "car", 1: "bus"}))
    assert objects(path, classes=["car"]) == CAR
    assert refusal(path, classes=["cat"]).endswith("no class 'cat'; its classes are 'bus', 'car'")


def test_background_adds_pictures_without_boxes(write):
    path, extra = write("l.json", coco()), [write("x.png"), write("empty/y.png").parent]
    images = read_labels(path, background=extra).images
    assert [(i.path.name, len(i.boxes)) for i in images] == [
        ("a.jpg", 1),
        ("x.png", 0),
        ("y.png", 0),
    ]
    assert "a.jpg is already listed by l.json" in refusal(path, background=[Path("a.jpg")])
    assert refusal(path, background=[Path("absent")]) == "absent: no pictures there"
    assert "not an image" in refusal(path, background=[write("bad.png", "text")])


def test_points_need_a_size(write):
    path = write("a.csv", "x,y\n30,40")
    assert objects(path, size=20) == [("object", 20, 30, 40, 50)]
    assert refusal(path).startswith("a.csv, line 2: a point has no size")
    assert "positive" in refusal(path, size=0)
