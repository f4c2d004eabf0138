import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import foveate
from foveate.deployments.harbour import Harbour
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.seams import Seams, merge
from foveate.operators.cortex.stages import attend, perceive
from foveate.operators.detections import centres, iou
from foveate.operators.frame import Frame, Georeference, Place
from foveate.operators.picture import Picture
from foveate.operators.sources.tiles import cut


@pytest.fixture(scope="module")
def scene():
    return Harbour(7, (1831, 1307)).frame(1.0)


def whole(picture):
    return Frame(picture, Place.whole("scene", picture.size))


def tiles(picture, tiling):
    map_place = Georeference((1.0, 0.0, 5.0, 0.0, -1.0, 9.0), "EPSG:32617")
    for window, core in cut(picture.size, tiling):
        place = Place("scene", picture.size, core, window[:2], georeference=map_place)
        yield Frame(picture.window(*window), place)


def assert_same(first, second):
    for column in ("boxes", "scores", "classes", "crops"):
        np.testing.assert_array_equal(*(getattr(r.detections, column) for r in (first, second)))
    np.testing.assert_array_equal(first.attention.heat, second.attention.heat)


def recall(found, boxes):
    return (iou(boxes[:, None], found.boxes).max(axis=1, initial=0) >= 0.5).mean()


def test_finds_the_objects_of_a_scene_that_it_never_saw(boat_model, scene):
    pixels, boxes = scene
    found = foveate.detect_array(boat_model, pixels)
    assert recall(found, boxes) >= 0.9
    assert len(found) <= 1.1 * len(boxes)
    assert set(found.labels) == {"boat"}


@pytest.mark.parametrize("zoom", [0.65, 1.6])
def test_finds_objects_smaller_and_larger_than_in_training(boat_model, scene, zoom):
    pixels = cv2.resize(scene[0], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    assert recall(foveate.detect_array(boat_model, pixels, threshold=0.1), scene[1] * zoom) >= 0.8


def test_a_colour_model_still_works_on_grey(boat_model, scene):
    grey = cv2.cvtColor(scene[0], cv2.COLOR_RGB2GRAY)
    assert recall(foveate.detect_array(boat_model, grey, threshold=0.1), scene[1]) >= 0.8


@pytest.mark.parametrize(("core", "step"), [(200, None), (517, None), (333, 0.83), (450, 2.31)])
def test_results_do_not_depend_on_the_tiles(boat_model, scene, core, step):
    model = replace(boat_model, step=step or boat_model.step)
    detector = Detector(model, 0, keep_crops=True, keep_attention=True)
    picture = Picture.from_array(scene[0])
    parts = [perceive(tile, detector) for tile in tiles(picture, detector.tiling(core))]
    expected = merge([perceive(whole(picture), detector)])
    assert len(parts) > 1
    assert len(expected.detections) > 20
    assert_same(merge(parts), expected)


def test_seams_go_on_from_a_saved_state(boat_model, scene):
    detector = Detector(boat_model, 0, keep_crops=True, keep_attention=True)
    frames = tiles(Picture.from_array(scene[0]), detector.tiling(600))
    parts = [perceive(tile, detector) for tile in frames]
    state, results = None, []
    for part in parts:
        seams = Seams()
        seams.restore(state)
        results += seams.process(part)
        state = json.loads(json.dumps(seams.save()))
    (result,) = results
    assert_same(result, merge(parts))
    assert result.place == merge(parts).place


def test_nothing_is_found_on_masked_ground(boat_model, scene):
    valid = np.ones(scene[0].shape[:2], bool)
    valid[:, :900] = False
    picture = Picture.from_array(scene[0], valid)
    found = perceive(whole(picture), Detector(boat_model, 0)).detections
    assert len(found) > 10
    assert centres(found.boxes)[:, 0].min() > 880


def test_crops_over_the_budget_keep_their_first_pass_score_and_are_counted(boat_model, scene):
    frame, detector = whole(Picture.from_array(scene[0])), Detector(boat_model, 0)
    first = perceive(frame, replace(detector, second_pass=False))
    both = perceive(frame, detector)
    limited = perceive(frame, replace(detector, crop_budget=5))
    assert (first.unverified, both.unverified) == (0, 0)
    assert limited.unverified == len(attend(frame, detector).candidates) - 5
    np.testing.assert_array_equal(limited.detections.scores[:5], both.detections.scores[:5])
    np.testing.assert_array_equal(limited.detections.scores[5:], first.detections.scores[5:])


def test_the_attention_map_is_hot_on_objects(boat_model, scene):
    frame = whole(Picture.from_array(scene[0]))
    attention = perceive(frame, Detector(boat_model, 0.5, keep_attention=True)).attention
    x, y = (centres(scene[1]) / attention.cell).astype(int).T
    assert np.median(attention.heat[y, x]) > 4 * np.percentile(attention.heat, 90)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 3), (5, 900, 3), (700, 1, 4)])
def test_tiny_and_thin_pictures_give_no_objects(boat_model, shape):
    assert len(foveate.detect_array(boat_model, np.full(shape, 40, np.uint8))) == 0


def test_unknown_classes_and_options_are_refused(boat_model, scene):
    with pytest.raises(foveate.InputError, match="no class 'ship'; it knows boat"):
        foveate.detect_array(boat_model, scene[0], classes=["ship"])
    with pytest.raises(TypeError, match="treshold"):
        foveate.detect_array(boat_model, scene[0], treshold=0.1)
