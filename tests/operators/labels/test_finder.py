from pathlib import Path

import pytest

from foveate.operators.labels import finder, read_labels
from tests.operators.labels.samples import coco, refusal, voc


def found(path, **options):
    return read_labels(path, **options).images[0].path.resolve().relative_to(Path.cwd()).as_posix()


@pytest.mark.parametrize(
    ("labels", "written", "picture"),
    [
        ("l.json", r"train\a.jpg", "train/a.jpg"),
        ("l.json", r"C:\Users\me\train\a.jpg", "train/a.jpg"),
        ("l.json", "/home/me/a.jpg", "images/a.jpg"),
        ("l.json", "A.JPG", "a.jpg"),
        ("set/l.json", "../other/a.jpg", "other/a.jpg"),
        ("annotations/instances_val2017.json", "a.jpg", "val2017/a.jpg"),
        ("annotations/instances_default.json", "a.jpg", "images/default/a.jpg"),
        ("Annotations/day/l.json", "a.jpg", "JPEGImages/day/a.jpg"),
    ],
)
def test_pictures_are_found_in_the_usual_places(write, labels, written, picture):
    write(picture)
    assert found(write(labels, coco(picture=written))) == picture


def test_two_candidates_are_never_chosen_between(write):
    write("images/a.jpg")
    write("JPEGImages/a.jpg")
    path = write("Annotations/a.xml", voc())
    assert all(word in refusal(path) for word in ("images/a.jpg", "JPEGImages/a.jpg", "--images"))
    assert found(path, images=Path("images")) == "images/a.jpg"


def test_a_missing_picture_is_named(write):
    path = write("l.json", coco())
    assert refusal(path).startswith("l.json: cannot find the picture 'a.jpg'")
    assert refusal(path, images=Path("absent")) == "absent: no such file or folder"
    assert "l.json" in refusal(write("l.json", coco(picture="a" * 5000)))
    assert "l.json" in refusal(write("l.json", coco(picture="a\0/b.jpg")))


def test_a_stale_name_gives_way_to_the_namesake_unless_both_exist(write):
    write("new.jpg")
    path = write("new.xml", voc(picture="old.jpg"))
    assert found(path) == "new.jpg"
    write("old.jpg")
    assert "could mean" in refusal(path)


def test_a_folder_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(finder, "MAX_FILES", 1)
    write("a.jpg")
    write("a.xml", voc())
    assert "more than 1 files" in refusal(".")
