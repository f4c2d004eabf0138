import gc
import json
import shutil
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import foveate
from foveate.deployments.cli import foveate as command_line
from foveate.deployments.detection import make_detector
from foveate.deployments.harbour import Harbour
from foveate.operators.cortex.stages import perceive, retina
from foveate.operators.detections import centres, iou
from foveate.operators.sources import open_inputs
from foveate.operators.sources.masking import Masked
from tests.deployments.satellite.ground import serving
from tests.operators.sources.making import UNCUT, landscape, read_all, video
from tests.servers import MediaMtx, Publisher, camera_clip

HARBOUR = Harbour(2, (780, 520))
MILLISECONDS = [0, 100, 150, 400, 500, 900]


def invoke(*words):
    return CliRunner().invoke(command_line, list(map(str, words)), catch_exceptions=False)


def test_detect_writes_tracks_in_every_format(tmp_path, clip, boat_model, boat_model_path):
    outputs = [tmp_path / f"out.{suffix}" for suffix in ("jsonl", "txt", "csv", "mp4")]
    options = [word for path in outputs for word in ("-o", path)]
    assert invoke("detect", boat_model_path, clip, "--track", *options).exit_code == 0
    frames = list(map(json.loads, outputs[0].read_text().splitlines()))
    found = [(frame, each) for frame in frames for each in frame["detections"]]
    pairs = set()
    for frame, each in found:
        overlap = iou(np.array(each["box"]), HARBOUR.frame(frame["time"])[1])
        pairs |= {(int(overlap.argmax()), each["track"])} if overlap.max() > 0.3 else set()
    assert len(pairs) == len(dict(pairs)) == len({track for _, track in pairs}) == 6

    plain = [len(result.detections) for result in foveate.results(boat_model, clip)]
    assert [len(frame["detections"]) for frame in frames] == plain
    rows = np.loadtxt(outputs[1], delimiter=",")
    corners = {(row[0], row[1]): row[2:4] + row[4:6] for row in rows}
    for frame, each in found:
        assert corners[frame["frame"] + 1, each["track"]] == pytest.approx(
            each["box"][2:], abs=0.02
        )
    table = outputs[2].read_text().splitlines()
    assert [row.split(",")[-1] for row in table] == ["track", *(str(e["track"]) for _, e in found)]
    assert len(read_all(outputs[3])) == len(frames)


def test_what_tracking_cannot_do_is_refused(tmp_path, clip, boat_labels, boat_model_path):
    for words, cause in [
        ([boat_labels.parent, "--track"], "only video"),
        ([clip, "-o", tmp_path / "out.txt"], "needs tracks"),
        ([clip, clip, "--track", "-o", tmp_path / "out.txt"], "exactly one video"),
        ([clip, "--overlay"], "annotated video"),
    ]:
        outcome = invoke("detect", boat_model_path, *words)
        assert outcome.exit_code == 1
        assert cause in outcome.stderr


def test_the_attention_map_can_be_laid_over_the_video(tmp_path, boat_model):
    pixels, boxes = HARBOUR.frame(0)
    clip, pictures = video(tmp_path / "a.mp4", [pixels]), []
    for overlay in (False, True):
        foveate.detect(boat_model, clip, tmp_path / "out.mp4", threshold=1, overlay=overlay)
        pictures.append(read_all(tmp_path / "out.mp4")[0].picture.to_rgb().astype(int))
    change = np.abs(pictures[1] - pictures[0]).max(axis=2)
    x, y = centres(boxes).astype(int).T
    assert np.median(change[y, x]) > 25
    assert np.median(change) < 8


@pytest.fixture(scope="module")
def scenes():
    return [HARBOUR.frame(time / 1000)[0] for time in MILLISECONDS]


@pytest.mark.parametrize(
    "copy",
    [
        {},
        {"turn": (90, False)},
        {"layout": "yuv420p10le"},
        {"full_range": True},
        {"matrix": 1, "layout": "yuv444p"},
    ],
    ids=str,
)
def test_copies_of_a_clip_give_the_objects_of_its_stills_on_time(
    tmp_path, boat_model, scenes, copy
):
    stored = [np.rot90(rgb, -1).copy() for rgb in scenes] if "turn" in copy else scenes
    path = video(tmp_path / "a.mp4", stored, milliseconds=MILLISECONDS, **copy)
    results = list(foveate.results(boat_model, path, threshold=0.1))
    assert [result.place.time * 1000 for result in results] == pytest.approx(MILLISECONDS)
    for result, rgb in zip(results, scenes, strict=True):
        pair = result.detections, foveate.detect_array(boat_model, rgb, threshold=0.1)
        for one, other in (pair, pair[::-1]):
            clear = one[one.scores > boat_model.threshold + 0.1]
            overlap = iou(clear.boxes[:, None], other.boxes)
            assert len(clear) >= 4
            assert overlap.max(axis=1).min() > 0.8
            assert other.scores[overlap.argmax(axis=1)] == pytest.approx(clear.scores, abs=0.15)


def test_memory_is_flat_over_a_long_tracked_run(boat_model, clip):
    held = []
    tracemalloc.start()
    for number, _ in enumerate(foveate.results(boat_model, [clip] * 30, track=True)):
        if number % 24 == 12:
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert min(held[-8:]) - min(held[8:16]) < 200 * 24 * 14  # Bytes a frame, at most.


def test_a_colour_model_goes_on_when_the_camera_turns_grey(tmp_path, boat_model, scenes):
    grey = [np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)] * 3) for rgb in scenes]
    path = video(
        tmp_path / "a.mkv", grey, "ffv1", "gray", full_range=True, milliseconds=MILLISECONDS
    )
    hits = [
        iou(result.detections.boxes[:, None], HARBOUR.frame(result.place.time)[1]) > 0.5
        for result in foveate.results(boat_model, path)
    ]
    assert np.mean([each.any(axis=0) for each in hits]) > 0.7


def test_a_mask_hides_its_objects_saves_work_and_changes_no_other(clip, boat_model):
    left, top_right = ((0, 0), (2 / 3, 0), (2 / 3, 1), (0, 1)), ((0.5, 0), (1, 0), (0.9, 0.5))
    source, detector = open_inputs([clip], UNCUT), make_detector(boat_model, {})
    plain, masked, both = (
        next(next(iter(each.parts(0))).read(0))
        for each in (source, Masked(source, (left,)), Masked(source, (left, top_right)))
    )
    everything = perceive(plain, detector).detections
    for frame in (masked, both):
        x, y = centres(everything.boxes).astype(int).T
        kept = x > 520 if frame.wanted is None else frame.wanted[y, x]
        assert 0 < kept.sum() < len(everything)
        assert (
            perceive(frame, detector).detections.boxes.tolist() == everything.boxes[kept].tolist()
        )
    work = [retina(frame, detector).bands[0].maps[0].size for frame in (plain, masked)]
    assert work[1] < 0.75 * work[0]


def test_snapshots_are_the_frames_that_differ(tmp_path):
    pictures = [landscape(seed=seed) for seed in [0] * 6 + [0, 0, 0, 1, 0, 0] + [1] * 6 + [2] * 6]
    clip = video(tmp_path / "a.mp4", pictures)
    outcome = invoke("snapshot", clip, "-o", tmp_path / "shots", "--count", 4)
    assert "3 pictures" in outcome.stderr
    names = sorted(path.name for path in (tmp_path / "shots").iterdir())
    assert names[:2] == ["a-000000.jpg", "a-000009.jpg"]
    assert invoke("snapshot", clip, "-o", tmp_path / "shots", "--over", "soon").exit_code == 2


def test_snapshots_of_a_camera_are_spread_over_the_time_given(tmp_path):
    clip = camera_clip(tmp_path / "a.h264", [landscape(seed=seed) for seed in range(50)])
    with MediaMtx(tmp_path / "server") as server, Publisher(server, "door", clip):
        saved = foveate.snapshot(server.url("door"), tmp_path / "shots", count=2, over=3)
        with pytest.raises(foveate.InputError, match="401"):
            foveate.snapshot(server.url("door", "wr0ng"), tmp_path / "shots")
    assert 1 <= len(saved) <= 2
    assert cv2.imread(str(saved[0])).shape == (48, 64, 3)


def test_a_link_to_a_video_or_a_photo_is_read_once_as_the_file_is(
    boat_model, clip, boat_labels, tmp_path, monkeypatch
):
    monkeypatch.delenv("http_proxy", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = [shutil.copy(each, tmp_path) for each in (clip, boat_labels.with_name("frame-0.jpg"))]
    with serving(tmp_path) as address:
        links = [f"{address}/{Path(each).name}?sig=hunter2" for each in files]
        linked = list(foveate.results(boat_model, links))
        foveate.detect(boat_model, links[0], tmp_path / "drawn.mp4")
        assert foveate.info(links[0])["frames"] == foveate.info(tmp_path / "drawn.mp4")["frames"]
        with pytest.raises(foveate.InputError, match=r"gone\.mp4: not a readable video"):
            foveate.results(boat_model, f"{address}/gone.mp4")
    assert [each.detections.boxes.tolist() for each in linked] == [
        each.detections.boxes.tolist() for each in foveate.results(boat_model, files)
    ]
    assert {each.place.source for each in linked} == {link.partition("?")[0] for link in links}
