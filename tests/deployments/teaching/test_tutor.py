import json
import shutil
import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest

import foveate
from foveate.deployments.harbour import Harbour
from foveate.deployments.teaching.tutor import SAMPLES, Tutor
from foveate.operators.detections import iou
from foveate.operators.learning.online.corrections import Correction
from foveate.operators.learning.online.learner import propose
from foveate.operators.picture import Picture

HARBOUR = Harbour(5, (780, 520))
PIXELS, BOATS = HARBOUR.frame(0)


@pytest.fixture
def open_tutor(boat_model, boat_model_path, tmp_path):
    opened = []

    def open_():
        for tutor in opened:
            tutor.close()
        opened.append(Tutor(boat_model, boat_model_path, tmp_path / "notebook", lambda: None))
        opened[-1].settling = 0
        return opened[-1]

    return open_


def study(tutor):
    if due := tutor.assignment(adapts=True):
        for proposal in filter(None, propose(tutor.room, due[0], tutor.room.inward(tutor.model))):
            tutor.consider(proposal, due[1])
        tutor.finished(*due)


def found(model, pixels=PIXELS, boats=BOATS):
    boxes = foveate.detect_array(model, pixels).boxes
    return (iou(boats[:, None], boxes).max(axis=1, initial=0) > 0.5).tolist()


def reject(tutor, index):
    number = tutor.correct(
        Correction.cut(Picture.from_array(PIXELS), tutor.model, BOATS[index], None), "s"
    )
    tutor.refit()
    return number


def dusk(seconds):
    pixels, boats = HARBOUR.frame(seconds)
    noise = np.random.default_rng(round(10 * seconds)).normal(0, 4, pixels.shape)
    return (cv2.GaussianBlur(pixels * 0.12, (0, 0), 1.2) + 12 + noise).clip(0).astype(
        np.uint8
    ), boats


def test_it_follows_a_stream_into_dusk_and_back(open_tutor, boat_model):
    tutor, evening = open_tutor(), [dusk(n) for n in range(2 * SAMPLES)]
    for pixels, _ in evening[:SAMPLES]:
        tutor.observe(Picture.from_array(pixels))
    study(tutor)
    before, after = (
        np.mean([found(model, *each) for each in evening[SAMPLES:]])
        for model in (boat_model, tutor.model)
    )
    assert before < 0.5 < 0.8 < after
    assert tutor.assignment(adapts=True) is None

    for seconds in range(SAMPLES):
        tutor.observe(Picture.from_array(HARBOUR.frame(seconds)[0]))
    study(tutor)
    daylight = (foveate.detect_array(model, PIXELS).scores for model in (boat_model, tutor.model))
    assert np.array_equal(*daylight)


def test_black_frozen_and_static_frames_teach_it_nothing(open_tutor, boat_model):
    tutor, rng = open_tutor(), np.random.default_rng(0)
    black, frozen = (Picture.from_array(each) for each in (PIXELS * 0, dusk(0)[0]))
    for _ in range(1000):
        tutor.observe(Picture.from_array(rng.integers(256, size=(64, 64), dtype=np.uint8)))
    for picture in [black] * 4500 + [frozen] * 4500:
        tutor.observe(picture)
    study(tutor)
    assert tutor.model is boat_model


def test_corrections_can_be_withdrawn_pinned_and_rolled_back_over_restarts(open_tutor):
    tutor = open_tutor()
    first, _ = reject(tutor, 0), reject(tutor, 1)
    assert found(tutor.model)[:3] == [False, False, True]
    tutor.withdraw(first)
    tutor.refit()
    tutor = open_tutor()
    assert found(tutor.model)[:3] == [True, False, True]

    tutor.pin(1)
    reject(tutor, 2)
    tutor = open_tutor()
    assert tutor.pinned
    assert found(tutor.model)[:3] == [False, True, True]

    tutor.roll_back(0)
    tutor.refit()
    assert all(found(tutor.model))
    assert (tutor.corrections(), tutor.model.version.number, tutor.pinned) == ([], 0, False)
    assert [each.cause for each in tutor.versions()][1:] == ["correction"] * 2 + ["withdrawal"]


def test_corrections_that_would_spoil_the_model_are_refused_and_counted(open_tutor, boat_model):
    tutor = open_tutor()
    for example in (each for each in tutor.room.examples if np.isfinite(each.held_from)):
        for box in example.labels.boxes:
            tutor.correct(Correction.cut(example.picture, boat_model, box, None), "s")
    tutor.refit()
    assert tutor.model is boat_model
    assert tutor.refusals().total() == 1
    assert {entry.refused for entry in tutor.corrections()} == set(tutor.refusals())
    reject(tutor, 0)
    assert found(tutor.model)[:2] == [False, True]


def test_exported_corrections_teach_a_model_offline(open_tutor, boat_model_path, tmp_path):
    reject(tutor := open_tutor(), 0)
    (tmp_path / "export.zip").write_bytes(tutor.export())
    zipfile.ZipFile(tmp_path / "export.zip").extractall(tmp_path)
    learned = foveate.learn(boat_model_path, tmp_path / "corrections.json", tmp_path / "new.fov")
    assert found(foveate.load(tmp_path / "new.fov")) == [False] + [True] * 5
    assert learned.version != tutor.trained.version

    again = Tutor(learned, tmp_path / "new.fov", tmp_path / "other", lambda: None)
    reject(again, 1)
    assert found(again.model)[:3] == [False, False, True]


def test_learning_names_what_it_lacks(boat_model, boat_model_path, boat_labels, tmp_path):
    alone = shutil.copy(boat_model_path, tmp_path)
    with pytest.raises(foveate.InputError, match=r"without boats\.fov\.examples"):
        foveate.learn(alone, boat_labels, tmp_path / "new.fov")
    coco = json.loads(boat_labels.read_text())
    coco["categories"].append({"id": 2, "name": "buoy"})
    coco["annotations"][0]["category_id"] = 2
    (tmp_path / "more.json").write_text(json.dumps(coco))
    with pytest.raises(foveate.InputError, match="no class 'buoy'"):
        foveate.learn(
            boat_model_path, tmp_path / "more.json", tmp_path / "new.fov", images=boat_labels.parent
        )
    with pytest.raises(foveate.InputError, match="by its file"):
        foveate.detect(replace(boat_model), boat_labels, tmp_path / "out.jsonl", learn=True)
    assert not (tmp_path / "new.fov").exists()


def test_detect_adapts_to_its_input_only_when_asked(boat_model_path, tmp_path):
    (folder := tmp_path / "dusk").mkdir()
    for seconds in range(4):
        cv2.imwrite(folder / f"{seconds}.png", dusk(seconds)[0][..., ::-1])
    counts = []
    for learn in (False, True):
        foveate.detect(boat_model_path, folder, tmp_path / "out.jsonl", learn=learn)
        counts.append((tmp_path / "out.jsonl").read_text().count('"box"'))
    assert counts[0] < 12 < 19 < counts[1] < 29
