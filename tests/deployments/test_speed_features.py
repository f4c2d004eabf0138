"""What saves time must not change what is found."""

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

import foveate
from foveate.deployments.harbour import Harbour
from foveate.operators.changes import ChangeFinder
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import run_layers
from foveate.operators.cortex.stages import perceive
from foveate.operators.detections import iou
from foveate.operators.frame import Frame, Place
from foveate.operators.kernels.retina import equalise
from foveate.operators.picture import Picture
from foveate.operators.sinks.h264 import write_h264
from foveate.operators.sources import open_inputs
from foveate.operators.sources.steady import FRESH_EVERY, Steady

HARBOUR = Harbour(2, (780, 520))


def scene(number, light=1.0):
    """The boats on the left lie still, those on the right creep, and one leaves at frame 12."""
    (still, moored), (moving, sailing) = HARBOUR.frame(0), HARBOUR.frame(number / 60)
    pixels, boats = np.hstack([still[:, :520], moving[:, 520:]]), np.r_[moored[:4], sailing[4:]]
    if number >= 12:
        pixels[:260, :260], boats = HARBOUR._ground[:260, :260], boats[1:]
    noise = np.random.default_rng(number).normal(0, 2, pixels.shape)
    return (pixels * light + noise).clip(0, 255).astype(np.uint8), boats


@pytest.fixture(scope="module")
def harbour_clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("steady") / "harbour.mp4"
    write_h264(path, ((n / 30, scene(n)[0]) for n in range(40)), 30)
    return path


def test_objects_that_stand_creep_or_leave_are_right_in_every_frame(boat_model, harbour_clip):
    results = list(foveate.results(boat_model, harbour_clip))
    for number, result in enumerate(results):
        overlaps = iou(scene(number)[1][:, None], result.detections.boxes)
        assert overlaps.shape[0] == overlaps.shape[1]
        assert overlaps.max(axis=1).min() > 0.6
    afresh = list(foveate.results(boat_model, harbour_clip, reuse=False))
    kept = [
        np.isin(each[5].detections.scores, each[4].detections.scores).sum()
        for each in (results, afresh)
    ]
    assert kept[0] >= 3 > kept[1]


def test_a_clip_taken_up_anywhere_has_the_same_changes_and_a_new_model_sees_all(
    boat_model, harbour_clip
):
    source = Steady(open_inputs([harbour_clip], Detector(boat_model, 0).tiling()), 46)

    def changes(start, model=lambda number: "m"):
        (part,) = source.parts(0)
        frames = [part.admit(frame, model(frame.place.frame)) for frame in part.read(start)]
        return [frame.changes and frame.changes.distances.tolist() for frame in frames]

    whole = changes(0)
    assert [number for number, each in enumerate(whole) if each is None] == [0, FRESH_EVERY]
    assert all(changes(start) == whole[start:] for start in (7, 30, 33))
    assert changes(0, lambda number: str(number < 20))[19:22].count(None) == 1


@pytest.mark.parametrize("seed", range(5))
def test_leaving_out_unchanged_cells_changes_no_value(boat_model, seed):
    rng, picture, find = (
        np.random.default_rng(seed),
        Picture.from_array(scene(0)[0]),
        ChangeFinder(46),
    )
    before = picture.planes[0].copy()
    for x, y in [*rng.integers(500, size=(2, 2)), scene(0)[1][seed, :2].astype(int) + 15]:
        before[y : y + 9, x : x + 9] ^= 128
    find(before, afresh=True)
    frame = Frame(picture, Place.whole("", picture.size), changes=find(picture.planes[0], False))
    sparse, dense = (
        perceive(frame, Detector(boat_model, 0, keep_attention=on)).detections
        for on in (False, True)
    )
    assert (
        0
        < len(sparse)
        < len(perceive(replace(frame, changes=None), Detector(boat_model, 0)).detections)
    )
    assert np.array_equal(np.c_[sparse.boxes, sparse.scores], np.c_[dense.boxes, dense.scores])


def test_a_dim_picture_shows_its_changes_and_its_noise_does_not():
    find = ChangeFinder(46)
    lumas = [Picture.from_array(scene(number, light=0.2)[0]).planes[0] for number in (10, 11, 12)]
    find(lumas[0], afresh=True)
    quiet, left = (find(luma, afresh=False).distances[:16, :16] == 0 for luma in lumas[1:])
    assert quiet.sum() == 0 < left.sum()


@pytest.mark.parametrize("int8", [False, True])
def test_an_export_gives_the_first_pass(boat_model, tmp_path, int8):
    foveate.export(boat_model, tmp_path / "m.onnx", int8=int8)
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    planes = np.array(Picture.from_array(HARBOUR.frame(0)[0][::2, ::2][:256, :384]).planes)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (theirs,) = session.run(None, {"planes": planes[None]})
    difference = np.abs(theirs - run_layers(boat_model.first.layers, equalise(planes[:, None])))
    assert difference.mean() < 0.01
    assert difference.max() < 0.2
    assert json.loads(session.get_modelmeta().custom_metadata_map["foveate"])["names"] == ["boat"]


def test_bench_names_the_stage_that_took_longest(boat_model, clip):
    figures = foveate.bench(boat_model, clip, seconds=60)
    stages = {key[:-4]: value for key, value in figures.items() if key.endswith(", ms")}
    assert (figures["frames measured"], len(stages)) == (24, 7)
    assert stages[figures["slowest"]] == max(stages.values())
