import json

import cv2
import numpy as np
import pytest
import yaml

import foveate
from foveate.deployments.sieve.corpus import Corpus
from foveate.deployments.sieve.experiment import Experiment
from tests.operators.learning.shapes import shapes, write_shapes

SIDES = {
    "positive": {"objects": "ring", "train": 8, "test": 5},
    "negative": {"train": 8, "test": 5},
}


def thumbnail(rgb):
    return cv2.resize(rgb, (2, 2))


def experiment(folder, **settings):
    (folder / "e.yaml").write_text(yaml.safe_dump({"corpus": "corpus", **SIDES, **settings}))
    return folder / "e.yaml"


@pytest.fixture
def scenes(tmp_path):
    """LabelMe XML: a ring in a street, or a cross in a kitchen, ever further from the edge."""
    for index, (picture, kind) in enumerate(zip(*shapes(32), strict=True)):
        folder = tmp_path / "corpus" / {"ring": "street", "cross": "kitchen"}[kind]
        folder.mkdir(parents=True, exist_ok=True)
        scene = np.full((150, 200), 110, np.uint8)
        scene[index : index + 72, 60:148] = picture
        cv2.imwrite(folder / f"{index}.png", scene)
        name = {0: "Rings", 2: "ring occluded", 1: "string"}.get(index, kind)
        points = "".join(
            f"<pt><x>{x}</x><y>{y}</y></pt>"
            for x, y in [(68, index + 8), (124, index + 8), (124, index + 64)]
        )
        (folder / f"{index}.xml").write_text(
            f"<annotation><filename>{index}.png</filename>"
            f"<object><name>{name}</name><polygon>{points}</polygon></object></annotation>"
        )
    return tmp_path


@pytest.mark.parametrize(
    ("settings", "positives", "negatives"),
    [
        ({}, 16, 16),
        ({"keep": {"border": 18}}, 11, 11),
        ({"keep": {"crop_edge": [57, 99]}}, 0, 0),
        ({"keep": {"image_area": [0, 29_999]}}, 0, 0),
        ({"keep": {"crop_share": [0.1, 0.11], "aspect_percentile": 50}}, 16, 16),
        ({"negative": {"objects": "cross", "train": 1, "test": 1}}, 16, 15),
        (
            {
                "gists": {"indoor": ["kitchen"]},
                "positive": {"gist": "indoor", "train": 1, "test": 1},
            },
            16,
            16,
        ),
    ],
)
def test_queries_and_criteria_choose_pictures(scenes, settings, positives, negatives):
    corpus = Corpus(Experiment.read(experiment(scenes, **settings)))
    assert (len(corpus.positives), len(corpus.negatives)) == (positives, negatives)


def test_runs_differ_repeat_and_keep_each_picture_on_one_side(scenes):
    corpus = Corpus(Experiment.read(experiment(scenes)))
    paths = [[s.image.path for part in corpus.split(run) for s in part] for run in (0, 1, 0)]
    assert paths[0] == paths[2] != paths[1]
    assert len(set(paths[0])) == 26
    with pytest.raises(
        foveate.InputError, match=r"11 pictures suit `positive`, which asks for 8 \+ 5"
    ):
        foveate.sieve(experiment(scenes, keep={"border": 18}))


def test_models_are_compared_cached_saved_and_loaded(tmp_path):
    write_shapes(tmp_path / "corpus", 30)
    models = {
        "<b>": {"recipe": "hmax", "prototypes": 64},
        "mine": {"function": f"tests.deployments.test_sieve:{thumbnail.__name__}"},
    }
    path = experiment(tmp_path, models=models, runs=2, classifier="both", save="saved")
    results = foveate.sieve(path)
    assert (
        results["models"]["<b> svm"]["mean"]["f"] > 0.9 > results["models"]["mine nn"]["mean"]["f"]
    )
    assert json.loads((tmp_path / "e.json").read_text()) == results
    assert "&lt;b&gt; nn" in (tmp_path / "e.html").read_text()
    stamps = {file: file.stat().st_mtime_ns for file in (tmp_path / "e.cache").iterdir()}
    assert foveate.sieve(path) == results
    assert {file: file.stat().st_mtime_ns for file in (tmp_path / "e.cache").iterdir()} == stamps

    saved = {
        "file": {"file": "saved/-b-svm.fov"},
        "patches": {"recipe": "hmax", "patches": "saved/-b-nn.fov"},
    }
    again = foveate.sieve(experiment(tmp_path, models=saved))["models"]
    first = results["models"]["<b> svm"]["runs"][0]
    assert again["patches svm"]["runs"] == [first]
    assert again["file"]["mean"]["auc"] == first["auc"]


def test_local_pooling_gives_maps_and_the_gist_feature_counts(scenes):
    local = {"local": {"recipe": "local-hmax", "pool": "local", "prototypes": 64}}
    assert (
        foveate.sieve(experiment(scenes, models=local))["models"]["local"]["mean"][
            "map_correlation"
        ]
        > 0.5
    )
    assert "Heat maps of local" in (scenes / "e.html").read_text()
    blind = {"blind": {"function": "tests.deployments.test_sieve:thumbnail"}}
    results = foveate.sieve(
        experiment(scenes, models=blind, gist_feature=True, test_on="whole", train_on="whole")
    )
    assert results["models"]["blind svm"]["mean"]["auc"] == 1
