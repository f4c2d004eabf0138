"""What every source promises the engine."""

import json
import os
import pickle
from dataclasses import replace

import pytest

from foveate.operators.sources import Replay, open_inputs
from tests.operators.sources.making import (
    TILING,
    content,
    landscape,
    noise,
    photo,
    raster,
    truncate,
    video,
)


def folder(home):
    photo(home / "a.jpg")
    truncate(photo(home / "b.png"))
    (home / "c.tif").write_text("not a raster")
    (home / "d.mp4").write_text("not a video")
    video(home / "e.mkv")
    return home


def coco(home):
    images = [{"id": key, "file_name": photo(home / f"{key}.png").name} for key in (7, 0)]
    (home / "set.json").write_text(json.dumps({"images": images}))
    return home / "set.json"


def damaged_video(home):
    path = video(home / "a.ts", [noise(48, 64, 3, seed=seed) for seed in range(18)])
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3000] = bytes(3000)
    path.write_bytes(data)
    return path


FILES = {
    "image": lambda home: photo(home / "a.jpg"),
    "large image": lambda home: photo(home / "a.png", landscape(200, 150)),
    "raster": lambda home: raster(home / "a.tif", noise(4, 150, 200, dtype="uint16")),
    "video": lambda home: video(home / "a.mp4"),
    "raw video": lambda home: video(home / "a.h264"),
    "damaged video": damaged_video,
    "folder": folder,
    "coco": coco,
}


@pytest.fixture(params=FILES)
def given(request, tmp_path):
    return [FILES[request.param](tmp_path)]


def items(part, start=0):
    return [content(item) for item in part.read(start)]


def test_every_position_gives_the_rest_of_a_full_read(given):
    source = open_inputs(given, TILING)
    whole = [items(part) for part in source.parts(0)]
    assert all(whole)
    for start in range(len(whole) + 1):
        assert [items(part) for part in source.parts(start)] == whole[start:]
    for part, expected in zip(source.parts(0), whole, strict=True):
        for start in range(len(expected) + 2):
            assert items(part, start) == expected[start:]


def test_parts_can_be_pickled_and_read_in_any_order(given):
    source = open_inputs(given, TILING)
    parts = list(pickle.loads(pickle.dumps(source)).parts(0))
    backwards = [items(pickle.loads(pickle.dumps(part))) for part in reversed(parts)]
    assert backwards[::-1] == [items(part) for part in source.parts(0)]


def test_items_stay_as_they_were_while_later_ones_are_read(given):
    for part in open_inputs(given, TILING).parts(0):
        kept = list(part.read(0))
        assert [content(pickle.loads(pickle.dumps(item))) for item in kept] == items(part)


def test_the_fingerprint_follows_the_files_and_the_tiling(given):
    source = open_inputs(given, TILING)
    before = source.fingerprint
    assert not source.live
    assert open_inputs(given, TILING).fingerprint == before
    assert open_inputs(given, replace(TILING, core=32)).fingerprint != before
    os.utime(source.files[-1].path, (0, 0))
    assert open_inputs(given, TILING).fingerprint != before


def test_a_live_source_is_one_part_that_numbers_on_when_reopened(tmp_path):
    source = pickle.loads(pickle.dumps(Replay(video(tmp_path / "a.mp4"), speed=1000)))
    (part,) = source.parts(0)
    assert source.live
    assert not list(source.parts(1))
    assert [frame.place.frame for frame in part.read(12)] == list(range(12, 24))
