import json

import cv2
import numpy as np
import pytest
import rasterio
import yaml
from click.testing import CliRunner
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import foveate
from foveate.deployments import cli
from foveate.deployments.harbour import Harbour
from foveate.deployments.pipeline import detection_stream
from foveate.deployments.placement import make_runner
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.stages import STAGES
from foveate.operators.learning.online.classroom import Assignment, Classroom
from foveate.operators.learning.online.gate import examine
from foveate.operators.learning.online.study import study
from foveate.operators.learning.recipe import Recipe, load_recipe
from foveate.operators.sinks.h264 import write_h264
from foveate.operators.sources import open_inputs
from foveate.stream import Engine
from tests.operators.cortex import serre
from tests.operators.learning.shapes import shapes, write_shapes

RECIPES = ["pann", "hmax", "local-hmax"]


@pytest.fixture(scope="module")
def models(tmp_path_factory, quick_recipe):
    """The shipped recipes with smaller dictionaries, and HMAX behind a tuned first pass."""
    folder = tmp_path_factory.mktemp("classic")
    labels = Harbour(0, (780, 520)).save_labelled(folder, range(4))
    for name in [*RECIPES, "mixed"]:
        settings = load_recipe("hmax" if name == "mixed" else name).model_dump(mode="json")
        for plan in (settings["first"]["v2"], settings["second"]["v2"]):
            plan |= {"prototypes": 96} if "prototypes" in plan else {"cells": 64}
        settings["second"]["size"] = 64
        if name == "mixed":
            quick = yaml.safe_load(quick_recipe.read_text())
            settings |= {key: quick[key] for key in ("first", "object_size")}
        foveate.train(labels, folder / f"{name}.fov", recipe=Recipe(**settings))
    return {path.stem: path for path in folder.glob("*.fov")}


@pytest.mark.parametrize("shape", [(61, 90), (84, 50)])
def test_float32_layers_equal_the_plain_definition(shape):
    rng = np.random.default_rng(0)
    pictures = [
        cv2.GaussianBlur(rng.integers(256, size=shape, dtype=np.uint8), (5, 5), 0) for _ in "ab"
    ]
    pictures[1][10:30, 12:40] = 0
    features = foveate.HmaxFeatures(prototypes=12, size=None, precision="float32").fit(pictures[:1])
    layers, bands = features.layers(pictures[1]), [serre.c1(pictures[1], band) for band in range(8)]
    assert layers["S1"][3] == pytest.approx(serre.s1(pictures[1], 3), abs=1e-4)
    for ours, plain in zip(layers["C1"], bands, strict=True):
        assert ours == pytest.approx(plain, abs=1e-4)
    prototypes = [
        p for layer in features.areas_.area2.layers for p in np.moveaxis(layer.prototypes, 3, 0)
    ]
    assert layers["C2"] == pytest.approx([serre.c2(bands, each) for each in prototypes], abs=1e-4)
    assert np.min([s2.min(axis=(0, 1)) for s2 in layers["S2"]], axis=0) == pytest.approx(
        layers["C2"]
    )


def test_a_pann_cell_is_a_gaussian_of_the_distance_between_unit_patches():
    pictures, _ = shapes(2)
    for precision, tolerance in (("float32", 1e-4), ("int8", 0.02)):
        v1 = foveate.HmaxFeatures("pann", 4, None, precision).fit(pictures).areas_.area1
        seen, weights = v1.see(pictures[0]), v1.layer.prototypes[:, :, 0].reshape(25, -1)
        patches = sliding_window_view(seen[..., 0], (5, 5)).reshape(68, 84, 25).astype(float)
        patches -= patches.mean(axis=2, keepdims=True)
        patches /= np.sqrt((patches**2).sum(axis=2, keepdims=True) + 25 * 16**2)
        cosines = (patches @ (weights / np.linalg.norm(weights, axis=0))).clip(min=0)
        plain = np.exp((cosines - 1) / v1.width).reshape(34, 2, 42, 2, -1).max(axis=(1, 3))
        assert np.abs(v1(seen)[0].maps[1:-1, 1:-1] / 127 - plain).max() < tolerance


def test_eight_bits_give_nearly_the_features_of_floats():
    pictures, _ = shapes(8)
    rough, exact = (
        foveate.HmaxFeatures("hmax", 32, 64, p).fit_transform(pictures) for p in ("int8", "float32")
    )
    assert np.corrcoef(rough.ravel(), exact.ravel())[0, 1] > 0.99


def test_the_thesis_matches_each_orientation_apart(tmp_path):
    settings = load_recipe("hmax").model_dump(mode="json")
    settings["second"]["v2"] |= {"per_orientation": True, "prototypes": 10}
    (tmp_path / "r.yaml").write_text(yaml.safe_dump(settings))
    pictures, _ = shapes(2)
    c2 = foveate.HmaxFeatures(tmp_path / "r.yaml", size=None).fit(pictures[:1]).transform(pictures)
    assert c2.shape == (2, 40)
    assert c2[0].mean() < c2[1].mean()


def test_the_estimators_work_in_scikit_learn():
    (pictures, kinds), (unseen, answers) = shapes(40), shapes(20, seed=1)
    features = foveate.HmaxFeatures(prototypes=64, size=None)
    pipeline = make_pipeline(features, StandardScaler(), LinearSVC()).fit(pictures, kinds)
    search = GridSearchCV(foveate.HmaxClassifier(features), {"classifier": ["svm", "nn"]}, cv=2)
    assert pipeline.score(unseen, answers) >= 0.9
    assert search.fit(pictures, kinds).score(unseen, answers) >= 0.9


def test_folders_of_classes_train_a_classifier_of_whole_pictures(tmp_path):
    train, test = write_shapes(tmp_path / "train", 30), write_shapes(tmp_path / "test", 10, seed=1)
    foveate.train(train, tmp_path / "m.fov", recipe="hmax")
    printed = CliRunner().invoke(cli.foveate, ["classify", str(tmp_path / "m.fov"), str(test)])
    verdicts = list(map(json.loads, printed.stdout.splitlines()))
    assert len(verdicts) == 10
    assert all(f"/{verdict['label']}/" in verdict["source"] for verdict in verdicts)
    assert foveate.evaluate(tmp_path / "m.fov", test)["recall"] == 1


@pytest.mark.parametrize("name", [*RECIPES, "mixed"])
def test_each_recipe_finds_boats_that_it_has_not_seen(models, name, tmp_path):
    labels = Harbour(0, (780, 520)).save_labelled(tmp_path, [7.3, 9.1])
    assert foveate.evaluate(models[name], labels, within=20)["ap50"] > (
        0.3 if name == "pann" else 0.6
    )


def test_the_papers_recipes_stream_alike_on_ray_and_in_any_tiles(models, tmp_path):
    harbour = Harbour(1, (1300, 260))
    write_h264(
        tmp_path / "clip.mp4", ((n / 10, harbour.frame(n)[0][:, :400]) for n in range(3)), 10
    )
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 5e5, 0, -0.5, 5e6)}
    with rasterio.open(
        tmp_path / "bay.tif", "w", "GTiff", 1300, 260, 3, dtype="uint8", **place
    ) as file:
        file.write(harbour.frame(0)[0].transpose(2, 0, 1))

    def run(engine, name, tile):
        detector = Detector(foveate.load(models[name]), 0)
        source = open_inputs([tmp_path / "clip.mp4", tmp_path / "bay.tif"], detector.tiling(tile))
        found = [
            each.detections for each in engine.results(detection_stream("s", source, detector))
        ]
        return [np.c_[each.boxes, each.scores].round(5).tolist() for each in found]

    with Engine(
        STAGES, make_runner("ray"), fuse=[["retina", "v1"], ["v2", "classifier", "blobs"]]
    ) as ray:
        for name in RECIPES:
            expected = run(Engine(STAGES, make_runner("inline")), name, 4096)
            assert len(expected) == 4
            assert all(expected)
            assert run(ray, name, 256) == expected


def test_pann_learns_from_a_stream_and_refits_its_readout(models):
    room = Classroom.open(foveate.load(models["pann"]), models["pann"])
    with pytest.raises(StopIteration) as done:  # noqa: PT012
        steps = study(room, Assignment(patches=room.patches))
        while True:
            next(steps)
    learned = done.value.value
    assert not np.array_equal(
        learned.first.area2.layer.prototypes, room.base.first.area2.layer.prototypes
    )
    for part in ("first", "second"):
        old, new = (getattr(model, part).readout.weights for model in (room.base, learned))
        assert not np.allclose(old, new)
    assert examine(learned, room.examples).shortfall(examine(room.base, room.examples), 4) is None
