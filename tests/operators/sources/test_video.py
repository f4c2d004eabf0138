import av
import numpy as np
import pytest

from foveate.operators.frame import Frame
from foveate.operators.sources import open_inputs
from foveate.operators.sources.pictures import picture_size
from foveate.stream.protocols import Unreadable
from tests.operators.sources.making import (
    TILING,
    distance,
    landscape,
    noise,
    read_all,
    truncate,
    video,
)


def test_frames_are_whole_read_only_views_of_the_decoders_planes(tmp_path):
    (frame,) = read_all(video(tmp_path / "a.mp4", [landscape(202, 150)]), tiling=TILING)
    planes = frame.picture.planes
    assert [plane.shape for plane in planes] == [(150, 202), (75, 101), (75, 101)]
    assert not any(plane.flags.owndata or plane.flags.writeable for plane in planes)


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("matrix", [1, 5])
@pytest.mark.parametrize("full_range", [False, True])
def test_every_encoding_of_a_scene_looks_like_its_still(tmp_path, layout, matrix, full_range):
    still = np.kron(noise(2, 2, 3, seed=3), np.ones((64, 64, 1), np.uint8))
    path = video(tmp_path / "a.mkv", [still], layout=layout, matrix=matrix, full_range=full_range)
    assert distance(read_all(path)[0].picture, still) < 2.5


@pytest.mark.parametrize("layout", ["gray", "gray10le"])
@pytest.mark.parametrize("full_range", [False, True])
def test_grey_video_is_one_plane_of_standard_values(tmp_path, layout, full_range):
    still = np.tile(np.arange(0, 256, 4, np.uint8)[:, None], (48, 1, 3))
    stored = still if full_range else (16 + still * (219 / 255)).round().astype(np.uint8)
    path = video(tmp_path / "a.mkv", [stored], "ffv1", layout, full_range=full_range)
    (frame,) = read_all(path)
    assert len(frame.picture.planes) == 1
    assert distance(frame.picture, still) < 2


@pytest.mark.parametrize("layout", ["yuv420p", "bgr0"])
def test_odd_sizes_are_read(tmp_path, layout):
    still = landscape(65, 47)
    assert (
        distance(read_all(video(tmp_path / "a.mkv", [still], "ffv1", layout))[0].picture, still) < 4
    )


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_metadata_is_applied(tmp_path, degrees, mirrored):
    path = video(tmp_path / "a.mp4", [landscape()], turn=(degrees, mirrored))
    shown = np.rot90(landscape(), degrees // 90)[:, :: -1 if mirrored else 1]
    assert picture_size(path) == shown.shape[1::-1]
    assert distance(read_all(path)[0].picture, shown) < 4


def test_times_come_from_the_frames_own_timestamps(tmp_path):
    path = video(tmp_path / "a.mkv", [landscape()] * 4, milliseconds=[500, 540, 900, 2000])
    assert [frame.place.time for frame in read_all(path)] == [0, 0.04, 0.4, 1.5]


@pytest.mark.parametrize("name", ["a.h264", "a.mp4", "a.ts", "a.avi", "a.flv", "a.mov"])
def test_every_container_gives_every_frame_at_the_declared_rate(tmp_path, name):
    places = [frame.place for frame in read_all(video(tmp_path / name))]
    assert [place.frame for place in places] == list(range(12))
    assert [place.time for place in places] == pytest.approx(np.arange(12) / 10)


def test_the_size_may_change_in_mid_stream(tmp_path):
    sizes = [(64, 48), (96, 32)]
    pieces = [video(tmp_path / "a.h264", [landscape(*size)] * 2).read_bytes() for size in sizes]
    (tmp_path / "a.h264").write_bytes(b"".join(pieces))
    frames = read_all(tmp_path / "a.h264")
    assert [frame.place.scene_size for frame in frames] == [sizes[0]] * 2 + [sizes[1]] * 2


@pytest.fixture
def grain():
    return [noise(48, 64, 3, seed=seed) for seed in range(24)]


def test_good_frames_go_on_after_damage(tmp_path, grain):
    path = video(tmp_path / "a.mp4", grain)
    intact = read_all(path)
    with av.open(path) as container:
        packet = list(container.demux())[8]
    data = bytearray(path.read_bytes())
    data[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(data)
    items = read_all(path)
    assert any(isinstance(item, Unreadable) for item in items)
    assert items[-1].place == intact[-1].place
    assert np.array_equal(items[-1].picture.planes[0], intact[-1].picture.planes[0])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.h264"])
def test_truncation_is_reported_after_the_good_frames(tmp_path, grain, name):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    items = read_all(truncate(video(tmp_path / name, grain, **options)))
    assert all(isinstance(item, Frame) for item in items[:8])
    assert any(isinstance(item, Unreadable) and name in item.reason for item in items)


def test_a_real_clip_with_sound_has_no_unreadable_frame(data):
    (part,) = open_inputs([data / "video" / "traffic_1080p_short.mp4"], TILING).parts(0)
    assert [type(item) for item in part.read(0)] == [Frame] * 20


def test_a_title_in_another_encoding_is_no_obstacle(tmp_path):
    path = video(tmp_path / "a.avi")
    path.write_bytes(path.read_bytes().replace(b"Lavf", "监控".encode("gbk")))
    assert len(read_all(path)) == 12
