from pathlib import Path

import pytest

from foveate.operators.labels import read_labels
from tests.operators.labels.samples import CAR, objects, refusal

LINE = "1 0.25 0.5 0.3 0.5\n"


def pictures(path, **options):
    return [(i.path.name, len(i.boxes)) for i in read_labels(Path(path), **options).images]


@pytest.mark.parametrize("lines", [f"\n\n{LINE}\n", "1.0\t0.1 0.4  0.4 0.25 0.2 0.75"])
@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("labels/classes.txt", "bus\ncar\n"),
        ("obj.names", "bus\r\ncar\r\n\r\n"),
        ("data.yaml", "names: [no, car]"),
        ("data.yaml", "names:\n  1: car\n  0: bus"),
    ],
)
def test_boxes_and_polygons_take_their_names_from_the_nearest_list(write, lines, name, names):
    write("images/a.jpg")
    write("labels/a.txt", lines)
    write(name, names)
    assert objects("labels") == CAR


@pytest.mark.parametrize(
    ("layout", "settings"),
    [
        (
            "{kind}/{split}",
            "path: ../datasets/cars\ntrain: images/train\nval: [images/valid]\ntest:",
        ),
        ("{split}/{kind}", "train: ../train/images\nval: ../valid/images"),
        ("{split}/{kind}", "train: C:\\cars\\train\\images\nval: /content/cars/valid/images"),
    ],
)
def test_a_data_set_gives_one_split_with_its_background(write, layout, settings):
    for split, stem in (("train", "a"), ("valid", "v")):
        write(layout.format(kind="images", split=split) + f"/{stem}.rf.1.jpg")
        write(layout.format(kind="labels", split=split) + f"/{stem}.rf.1.txt", LINE)
    write(layout.format(kind="images", split="train") + "/b.jpg")
    write("data.yaml", f"{settings}\nnames: [bus, car]")
    assert pictures(".") == pictures("data.yaml") == [("a.rf.1.jpg", 1), ("b.jpg", 0)]
    assert pictures(".", split="test") == [("v.rf.1.jpg", 1)]
    write(layout.format(kind="labels", split="train") + "/lost.txt", LINE)
    assert "lost.txt: cannot find a picture" in refusal(".")


def test_darknet_lists_choose_the_pictures(write):
    for stem in "abc":
        write(f"obj/{stem}.jpg")
        write(f"obj/{stem}.txt", "" if stem == "b" else LINE)
    write("obj.names", "bus\ncar")
    write("train.txt", "data/obj/a.jpg\ndata/obj/b.jpg")
    write("obj.data", "classes = 2\ntrain = data/train.txt\nnames = data/obj.names")
    assert pictures(".") == pictures("train.txt") == [("a.jpg", 1), ("b.jpg", 0)]
    assert pictures("obj") == [("a.jpg", 1), ("b.jpg", 0), ("c.jpg", 1)]
    assert refusal(".", split="test") == "obj.data: names no test or val or valid pictures"


def test_keypoints_are_not_taken_for_a_polygon(write):
    write("a.jpg")
    write("data.yaml", "names: [bus, car]\nkpt_shape: [1, 2]")
    assert objects(write("a.txt", LINE.strip() + " 0.9 0.9")) == CAR


def test_with_no_list_the_numbers_are_the_names_and_two_lists_must_agree(write):
    write("a.jpg")
    assert read_labels(write("a.txt", LINE)).names == ("1",)
    write("classes.txt", "bus\ncar")
    write("obj.names", "car\nbus")
    assert "lists other classes" in refusal("a.txt")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2 0.5 0.5 0.1 0.1", "no class 2"),
        ("1 25 40 30 40", "expected fractions"),
        ("1 0.5 0.5 0.1 0.1 0.9", "a box of 4 numbers or a polygon"),
        ("1 0,5 0,5 0,1 0,1", "expected a number"),
    ],
)
def test_one_damaged_file_in_a_folder_is_reported(write, line, cause):
    write("classes.txt", "bus\ncar")
    for stem, text in (("a", LINE), ("b", line)):
        write(f"{stem}.jpg")
        write(f"{stem}.txt", text)
    assert refusal(".").startswith("b.txt, line 1: ")
    assert cause in refusal(".")
