import json
from pathlib import Path

import pytest

from foveate.operators.sources import describe, open_inputs
from foveate.stream.protocols import InputError, Unreadable
from tests.operators.sources.making import (
    TILING,
    UTM,
    noise,
    photo,
    raster,
    read_all,
    truncate,
    video,
)


def test_a_folder_is_read_in_natural_order_without_its_clutter(tmp_path):
    wanted = ["a2.JPG", "a10.png", "B/1.Jpeg", "c.png", "face_mask.png"]
    for name in [*wanted, ".hidden.png", ".cache/a.png", "c_mask.png", "masks/a2.png"]:
        photo(tmp_path / name)
    for name in ["a2.xml", "a2.txt", "labels.json", "c.png.ovr", "._a10.png"]:
        (tmp_path / name).write_text("clutter")
    (tmp_path / "B" / "up").symlink_to(tmp_path)
    sources = [frame.place.source for frame in read_all(tmp_path)]
    assert sources == [str(tmp_path / name) for name in wanted]


def test_a_coco_file_means_its_images_with_their_ids(tmp_path):
    images = [{"id": key, "file_name": photo(tmp_path / f"{key}.png").name} for key in (9, 0)]
    (tmp_path / "set.json").write_text(json.dumps({"images": images}))
    places = [frame.place for frame in read_all(tmp_path / "set.json")]
    assert [(Path(place.source).name, place.image_id) for place in places] == [
        ("9.png", 9),
        ("0.png", 0),
    ]


@pytest.mark.parametrize("name", ["a.txt", "a.jpg", "a.tif", "a.mp4", "a.h264", "a.json"])
@pytest.mark.parametrize("text", [None, "", "some words"])
def test_an_unusable_input_is_refused_before_any_work(tmp_path, name, text):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name) as refusal:
        open_inputs([photo(tmp_path / "good.png"), tmp_path / name], TILING)
    assert "\n" not in str(refusal.value)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        open_inputs([tmp_path], TILING)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_truncated_image_ends_the_run_if_named_and_is_counted_if_found(tmp_path, name):
    path = truncate(photo(tmp_path / name, noise(64, 64, 3)))
    photo(tmp_path / "b.png")
    with pytest.raises(InputError, match="truncated"):
        read_all(path)
    bad, good = read_all(tmp_path)
    assert isinstance(bad, Unreadable)
    assert name in bad.reason
    assert good.picture.size == (64, 48)


def test_listing_opens_no_picture(tmp_path, monkeypatch):
    photo(tmp_path / "a.png")
    monkeypatch.delattr("PIL.Image.open")
    assert len(open_inputs([tmp_path], TILING).files) == 1


def test_the_workload_counts_frames_tiles_and_pixels(tmp_path):
    for number in range(70):
        photo(tmp_path / f"{number}.png")
    video(tmp_path / "a.mp4")
    raster(tmp_path / "a.tif", noise(1, 100, 200))
    assert open_inputs([tmp_path], TILING).workload == (70 + 12 + 8, 82 * 64 * 48 + 20_000)
    assert open_inputs([video(tmp_path / "a.h264")], TILING).workload is None


def test_inputs_describe_themselves(tmp_path):
    scene = describe(raster(tmp_path / "a.tif", noise(4, 10, 20, dtype="uint16"), **UTM))
    assert scene.items() >= {"width": 20, "bands": 4, "type": "uint16", "crs": UTM["crs"]}.items()
    clip = describe(video(tmp_path / "a.mp4"))
    assert clip.items() >= {"codec": "h264", "rate": 10, "frames": 12, "height": 48}.items()
    assert describe(photo(tmp_path / "a.jpg"))["format"] == "JPEG"
    assert describe(tmp_path)["files"] == 3
