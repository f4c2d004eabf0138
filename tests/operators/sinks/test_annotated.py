import numpy as np
import pytest

from foveate.operators.sinks import open_sink
from foveate.operators.sinks.drawing import draw_detections
from foveate.operators.sinks.h264 import write_h264
from foveate.operators.sources import describe, open_inputs
from tests.operators.sinks.results import result, write_all
from tests.operators.sources.making import TILING, distance, landscape, read_all, video


def test_boxes_appear_on_their_own_frames_at_the_sources_times(tmp_path):
    dark, output = np.zeros((96, 128, 3), np.uint8), tmp_path / "out.mp4"
    clip = video(tmp_path / "a.mkv", [dark] * 4, milliseconds=[0, 100, 150, 700])
    results = [result([], frame=0), result([(20, 40, 90, 80)], frame=2), result([], frame=3)]
    write_all(open_sink(output, open_inputs([clip], TILING)), results)
    frames = read_all(output)
    assert [frame.place.time for frame in frames] == pytest.approx([0, 0.1, 0.15, 0.7])
    assert [frame.picture.planes[0][79, 50] > 128 for frame in frames] == [0, 0, 1, 0]


def test_the_video_plays_in_a_browser_in_true_colours(tmp_path):
    path = tmp_path / "a.mp4"
    write_h264(path, [(0, landscape(127, 95)), (0, landscape(64, 48))], rate=10)
    assert describe(path).items() >= {"codec": "h264", "type": "yuv420p", "width": 128}.items()
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    first, second = read_all(path)
    assert distance(first.picture, landscape(128, 96)) < 3.5
    assert distance(second.picture, landscape(128, 96)) < 3.5


def test_a_label_stays_in_the_picture_and_the_object_stays_visible():
    rgb = np.zeros((100, 200, 3), np.uint8)
    draw_detections(rgb, result([(180, 0, 200, 60)]).detections)
    assert rgb[:10, 165:175].any()
    assert rgb[59, 180:200].any(axis=-1).all()
    assert not rgb[30:58, 182:198].any()
