from pathlib import Path

import pytest

from foveate.operators.labels import read_labels
from foveate.operators.labels.coco import coco_categories, coco_images
from foveate.stream.protocols import InputError
from tests.operators.labels.samples import coco, objects, refusal


def test_ids_may_start_at_zero_and_have_gaps(write):
    write("a.jpg")
    path = write("l.json", coco({"category_id": 90}, {}, names={90: "bus", 0: "car"}))
    assert [name for name, *_ in objects(path)] == ["bus", "car"]
    labels = read_labels(path)
    assert (labels.category_ids, labels.images[0].image_id) == ({"bus": 90, "car": 0}, 0)


def test_a_crowd_is_an_ignored_region_of_its_class(write):
    write("a.jpg")
    (image,) = read_labels(write("l.json", coco({}, {"iscrowd": 1, "bbox": [0, 0, 5, 5]}))).images
    assert len(image.boxes) == 1
    assert (image.ignored.tolist(), image.ignored_names) == ([[0, 0, 5, 5]], ("car",))


def test_images_and_categories_are_listed_without_any_boxes(write):
    write("a.jpg")
    content = coco(id="first", names={3: "car"})
    del content["annotations"]
    path = write("l.json", content)
    assert (coco_images(path), coco_categories(path)) == ([(Path("a.jpg"), "first")], {"car": 3})


@pytest.mark.parametrize("listing", [coco_images, coco_categories])
def test_listing_a_missing_file_names_it(listing):
    with pytest.raises(InputError, match=r"absent\.json"):
        listing(Path("absent.json"))


def test_of_two_categories_with_one_name_the_used_one_gives_the_id(write):
    assert coco_categories(write("l.json", coco(names={0: "car", 1: "car"}))) == {"car": 0}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (coco({"image_id": 7}), "annotations.0: no image has the id 7"),
        (coco({"category_id": 7}), "annotations.0: no category has the id 7"),
        (coco({"bbox": [1, 2, 3]}), "annotations.0.bbox"),
        (coco({"bbox": [1, 2, 3, float("nan")]}), "finite"),
        (coco() | {"images": coco()["images"] * 2}, "2 images have the id '0'"),
    ],
)
def test_a_broken_file_is_refused_with_the_place(write, content, cause):
    assert cause in refusal(write("l.json", content))
