"""Files of every format version that has been released must open, whole."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import foveate
from foveate.deployments.teaching.tutor import Tutor
from foveate.operators.detections import centres
from foveate.operators.sinks.outbox import Outbox
from foveate.stream.ledger import Ledger
from tests.formats.make import SPOTS, picture


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def spots_found(model):
    found = centres(foveate.detect_array(model, picture()).boxes)
    return (np.abs(found[:, None] - SPOTS).max(axis=2) < 8).any(axis=0).tolist()


@pytest.mark.parametrize("name", ["tuned", "classic"])
def test_models_find_what_they_found(stored, name):
    assert spots_found(foveate.load(stored / f"{name}.fov")) == [True] * 7 + [False]


def test_examples_and_a_notebook_go_on_learning(stored):
    model = foveate.load(stored / "tuned.fov")
    with closing(Tutor(model, stored / "tuned.fov", stored / "notebook", lambda: None)) as tutor:
        (example,) = tutor.room.examples
        assert (example.picture.planes[0] == picture()).all()
        assert centres(example.labels.boxes).tolist() == list(map(list, SPOTS[:-1]))
        assert (tutor.correction(1).label, tutor.model.version.number) == ("ring", 1)
        assert len(tutor.model.imprints.looks) > 0
        assert all(spots_found(tutor.model)[:7])
        tutor.withdraw(tutor.corrections()[0].id)
        tutor.refit()
        assert (tutor.model.version.number, tutor.model.imprints) == (2, None)


def test_a_ledger_and_an_outbox_hold_what_they_held(stored):
    with closing(Ledger(stored / "service.ledger")) as ledger:
        saved = ledger.load("s")
    assert (saved.tally.position, saved.tally.delivered, saved.sinks) == ((2, 3), 7, [120])
    with closing(Outbox(stored / "outbox.sqlite", 1e6)) as outbox:
        _, event = outbox.first(outbox.last_serial)
    assert (event.fields["id"], event.crop) == ("a", b"crop")
