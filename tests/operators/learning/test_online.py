from dataclasses import replace

import cv2
import numpy as np
import pytest

from foveate.deployments.harbour import Harbour
from foveate.deployments.pipeline import see
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import run_layers
from foveate.operators.cortex.modelfile import load_model, save_model
from foveate.operators.cortex.seams import merge
from foveate.operators.cortex.stages import perceive
from foveate.operators.detections import iou
from foveate.operators.frame import Frame, Place
from foveate.operators.kernels.match import match
from foveate.operators.kernels.retina import equalise
from foveate.operators.learning import network
from foveate.operators.learning.online import notebook
from foveate.operators.learning.online.classroom import Assignment, Classroom
from foveate.operators.learning.online.conditions import Conditions, differ, patches_of
from foveate.operators.learning.online.corrections import Correction
from foveate.operators.learning.online.gate import examine
from foveate.operators.learning.online.imprinting import Imprinter
from foveate.operators.learning.online.learner import propose
from foveate.operators.learning.online.plasticity import attune, hebb, standing
from foveate.operators.picture import Picture
from foveate.operators.sources.tiles import cut
from foveate.stream import InputError

HARBOUR = Harbour(5, (780, 520))


@pytest.fixture(scope="module")
def room(boat_model, boat_model_path):
    return Classroom.open(boat_model, boat_model_path)


@pytest.fixture(scope="module")
def imprinter(room):
    return Imprinter.of(room.base, room.examples)


@pytest.fixture(scope="module")
def retina(room):
    return equalise(room.patches)


def corrected(room, imprinter, picture, *marks):
    corrections = [Correction.cut(picture, room.trained, *mark) for mark in marks]
    examples = [room.admit(each.picture, each.labels(room.base.names)) for each in corrections]
    return room.outward(next(imprinter.candidates(examples)))


def overlap(model, picture, box):
    found = see(picture, Detector(model, model.threshold)).detections
    return iou(found.boxes, np.array(box)).max(initial=0)


def with_a_raft(seconds):
    pixels, boats = HARBOUR.frame(seconds)
    for radius in (8, 14, 20):
        cv2.circle(pixels, (41, 41), radius, (20, 150, 60), 2)
    return Picture.from_array(pixels), boats


@pytest.mark.parametrize("seed", range(6))
def test_contrast_blur_and_noise_are_told_apart(seed):
    rng = np.random.default_rng(seed)
    layers = (cv2.resize(rng.normal(0, 14, (n, n)), (512, 512)) for n in (16, 32, 64, 128, 256))
    picture = Picture.from_array((128 + sum(layers)).clip(0, 255).astype(np.uint8))
    contrast, noise, blur = rng.uniform(0.3, 0.6), rng.uniform(2, 5), rng.choice([0, 1, 1.6])
    changed = Conditions((contrast,), (-30.0,), (noise,), blur).apply(picture, rng)
    before, now = (patches_of(each, 1, np.random.default_rng(0)) for each in (picture, changed))
    found = Conditions.between(before, now)
    assert found.contrast[0] == pytest.approx(contrast, rel=0.2)
    assert (found.noise[0], found.blur) == pytest.approx((noise, blur), abs=0.5)
    assert differ(found, None)
    assert not differ(Conditions.between(before, patches_of(picture, 1, rng)), None)


def test_attuned_cells_answer_to_a_faint_picture_as_they_did_to_a_clear_one(room, retina):
    layers, faint = room.base.first.layers[:2], equalise(room.patches // 3 + 85)
    clear = run_layers(layers, retina).astype(float)
    before, after = (
        np.abs(run_layers(each, faint) - clear).mean()
        for each in (layers, attune(layers, layers, retina, faint))
    )
    assert after < 0.8 * before


def test_a_cell_that_never_wins_is_recruited_and_the_others_barely_move(room, retina):
    layer = room.base.first.layers[0]
    prototypes = layer.prototypes.copy()
    prototypes[..., 3] = 0
    learned = hebb(replace(layer, prototypes=prototypes), retina, np.random.default_rng(0))
    flat = [each.reshape(-1, layer.cells).T for each in (prototypes, learned.prototypes)]
    assert flat[1][3].any()
    likeness = [np.corrcoef(old, new)[0, 1] for old, new in zip(*flat, strict=True) if old.any()]
    assert 0.9 < np.median(likeness) < 1


def test_an_int8_hierarchy_goes_back_to_floats_that_say_the_same(room, retina):
    first, maps, standings = room.base.first, retina, []
    for layer in first.layers[:-1]:
        standings.append(standing(layer, maps))
        maps = match(layer, maps)
    weights = network.restore(first, standings)
    top = network.activations(room.kept.recipe.first.layers, weights, retina)[0]
    readout = top @ weights[-1].prototypes + weights[-1].bias
    assert np.abs(readout - match(first.layers[-1], maps)).mean() < 0.03


def test_a_missed_object_is_found_in_later_frames_and_nothing_else_changes(room, imprinter):
    raft, (later, boats) = (20, 20, 63, 63), with_a_raft(0.7)
    assert overlap(room.trained, later, raft) < 0.3
    model = corrected(room, imprinter, with_a_raft(0)[0], (raft, "boat"))
    assert overlap(model, later, raft) > 0.5
    assert all(overlap(model, later, boat) > 0.5 for boat in boats)
    marks = [examine(room.inward(each), room.examples) for each in (model, room.trained)]
    assert marks[0].shortfall(marks[1]) is None


def test_a_rejected_object_goes_and_its_neighbours_stay(room, imprinter, tmp_path):
    picture, boats = with_a_raft(0)
    save_model(corrected(room, imprinter, picture, (tuple(boats[0]), None)), tmp_path / "m.fov")
    model = load_model(tmp_path / "m.fov")
    assert [overlap(model, picture, boat) > 0.5 for boat in boats] == [False] + [True] * 5

    detector = Detector(model, 0)
    tiles = [
        perceive(Frame(picture.window(*at), Place("", picture.size, core, at[:2])), detector)
        for at, core in cut(picture.size, detector.tiling(64))
    ]
    assert (merge(tiles).detections.scores == see(picture, detector).detections.scores).all()


def test_a_wrong_box_moves_to_the_right_one(room, imprinter):
    picture, boats = with_a_raft(0)
    wider = tuple(boats[2] + (-14, -14, 14, 14))
    model = corrected(room, imprinter, picture, (wider, "boat", tuple(boats[2])))
    assert overlap(room.trained, picture, wider) < 0.6 < overlap(model, picture, wider)


@pytest.mark.parametrize(
    ("box", "label", "cause"),
    [
        ((5, 5, 50, 50), "ship", "no class 'ship'"),
        ((50, 5, 5, 50), None, "780 x 520"),
        ((900, 5, 950, 50), None, "780 x 520"),
        ((5, 5, np.nan, 50), None, "780 x 520"),
    ],
)
def test_a_senseless_correction_is_refused(boat_model, box, label, cause):
    with pytest.raises(InputError, match=cause):
        Correction.cut(with_a_raft(0)[0], boat_model, box, label)


def test_a_notebook_keeps_corrections_whole_and_only_the_last_versions(boat_model, tmp_path):
    correction = Correction.cut(
        with_a_raft(0)[0], boat_model, (9, 9, 60, 60), "boat", (5, 5, 40, 40)
    )
    written = notebook.Notebook(tmp_path)
    number = written.add(correction, "quay")
    for _ in range(notebook.KEPT_VERSIONS + 3):
        written.publish(boat_model, boat_model, notebook.Edition(corrections=(number,)))
    written.close()

    read = notebook.Notebook(tmp_path)
    again = read.correction(number)
    assert (again.box, again.instead_of) == (correction.box, correction.instead_of)
    assert np.array_equal(again.picture.planes, correction.picture.planes)
    assert [edition.number for edition in read.editions()] == [0, *range(4, 24)]
    assert len(list(tmp_path.glob("*.fov"))) == 2 * notebook.KEPT_VERSIONS
    assert read.models(read.current.number)[0].version.number == 23
    with pytest.raises(InputError, match="no version 3"):
        read.pin(3)


def test_gains_are_set_for_a_change_that_the_examples_survive_but_nothing_is_tuned(room):
    fainter = Conditions((0.65,) * 3, (0.0,) * 3, (0.0,) * 3, 0.0)
    assert not examine(room.base, room.under(fainter)).shortfall(examine(room.base, room.examples))
    (proposal,) = propose(room, Assignment(conditions=fainter), room.base)
    assert (proposal.conditions, proposal.objection) == (fainter, None)
    assert np.median(proposal.trunk.first.layers[0].gain / room.base.first.layers[0].gain) > 1
