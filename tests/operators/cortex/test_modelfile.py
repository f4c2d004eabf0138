import pickle
from dataclasses import replace

import numpy as np
import pytest

import foveate
from foveate.deployments.harbour import Harbour
from foveate.operators.cortex.modelfile import MODEL_FILE, save_model


def test_a_saved_model_gives_the_same_results(boat_model, boat_model_path, tmp_path):
    save_model(boat_model, tmp_path / "again.fov")
    assert (tmp_path / "again.fov").read_bytes() == boat_model_path.read_bytes()
    pixels, _ = Harbour(3, (520, 520)).frame(0)
    models = (boat_model, pickle.loads(pickle.dumps(foveate.load(tmp_path / "again.fov"))))
    first, second = (foveate.detect_array(model, pixels) for model in models)
    assert len(first) > 0
    np.testing.assert_array_equal(first.scores, second.scores)


@pytest.mark.parametrize("seed", range(30))
def test_a_cut_or_altered_file_is_refused_by_name(boat_model_path, tmp_path, seed):
    rng = np.random.default_rng(seed)
    content = bytearray(boat_model_path.read_bytes())
    if seed % 2:
        del content[rng.integers(len(content)) :]
    else:
        content[rng.integers(1500 if seed % 4 else len(content))] ^= 0x41
    (tmp_path / "bad.fov").write_bytes(content)
    with pytest.raises(foveate.InputError, match=r"bad\.fov: "):
        foveate.load(tmp_path / "bad.fov")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    replace(MODEL_FILE, version=99).write(tmp_path / "new.fov", {}, {})
    with pytest.raises(foveate.InputError, match=r"format 99.*upgrade"):
        foveate.load(tmp_path / "new.fov")


def test_layers_that_do_not_fit_never_reach_the_kernels(boat_model, tmp_path):
    first = replace(boat_model.first, layers=boat_model.first.layers[1:])
    save_model(replace(boat_model, first=first), tmp_path / "odd.fov")
    with pytest.raises(foveate.InputError, match="do not fit together"):
        foveate.load(tmp_path / "odd.fov")


def test_a_pickle_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    (tmp_path / "trap.fov").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(foveate.InputError, match="not a Foveate model"):
        foveate.load(tmp_path / "trap.fov")
    assert not (tmp_path / "sprung").exists()
