import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio

import foveate
from foveate.deployments.harbour import Harbour
from foveate.operators.cortex.model import run_layers
from foveate.operators.detections import centres, iou
from foveate.operators.kernels.retina import equalise
from foveate.operators.labels import read_labels
from foveate.operators.learning import network
from foveate.operators.learning.examples import hold_back, load_examples
from foveate.operators.learning.examplesfile import examples_path, load_kept_examples
from foveate.operators.learning.prototypes import hebbian_update, unit
from foveate.operators.learning.recipe import load_recipe
from foveate.operators.learning.training import fit

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def with_steps(recipe, steps):
    plans = {name: getattr(recipe, name) for name in ("first", "second")}
    return recipe.model_copy(
        update={name: plan.model_copy(update={"steps": steps}) for name, plan in plans.items()}
    )


def write_csv(path, rows):
    lines = ["image,xmin,ymin,xmax,ymax,label", *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def gabor(boat_labels):
    return fit(read_labels(boat_labels), with_steps(load_recipe("gabor"), 300), overhead=True)


def test_a_gabor_recipe_runs_through_the_same_stages(gabor):
    v1, v2 = gabor.model.first.layers[:2]
    assert (v1.response, v2.response, gabor.model.bands) == ("absolute", "distance", 2)
    assert not v1.prototypes[:, :, 1:].any()
    assert v2.prototypes.min() >= 0
    pixels, boxes = Harbour(5).frame(0)
    found = foveate.detect_array(gabor.model, pixels, threshold=0)[: len(boxes)]
    assert (iou(boxes[:, None], found.boxes).max(axis=1) >= 0.5).mean() >= 0.7


@pytest.mark.parametrize("name", ["gabor", "tuned"])
def test_int8_layers_follow_their_float_originals(name, boat_labels):
    plan, rng = load_recipe(name).first, np.random.default_rng(0)
    planes = np.array(load_examples(read_labels(boat_labels), 0)[0].picture.planes)
    crops = equalise(planes[:, None, :400, :400])
    weights = network.start(plan, 1, crops, rng)
    expected, moments = network.activations(plan.layers, weights, crops)
    layers = network.quantise(plan, weights, moments).layers[:-1]
    error = run_layers(layers, crops) * network.ACTIVATION_STEP - expected
    assert error.std() < 0.15 * expected.std()


def test_the_same_seed_gives_the_same_model(boat_labels, quick_recipe):
    recipe = with_steps(load_recipe(quick_recipe), 16)
    first, again, other = (
        foveate.train(boat_labels, recipe=recipe, seed=seed).version for seed in (1, 1, 2)
    )
    assert first == again != other


def test_hebbian_cells_move_to_the_clusters_that_they_win():
    rng = np.random.default_rng(0)
    clusters = np.eye(4, 16, dtype=np.float32)
    cells = unit(clusters + rng.normal(0, 0.25, (4, 16)))
    for _ in range(20):
        patches = unit(clusters[rng.integers(4, size=200)] + rng.normal(0, 0.05, (200, 16)))
        cells = hebbian_update(cells, patches, 0.5)
    assert (cells @ clusters.T).max(axis=0).min() > 0.99


@pytest.mark.parametrize("pictures", [1, 2, 6])
def test_a_quarter_of_the_objects_is_held_back(boat_labels, pictures):
    examples = load_examples(read_labels(boat_labels), 0)[:pictures]
    examples = hold_back(examples, np.random.default_rng(0))
    assert sum(each.is_held(centres(each.labels.boxes)).sum() for each in examples) == 2 * pictures


def test_examples_are_kept_whole_beside_the_model(boat_labels, boat_model_path, boat_model):
    kept = load_kept_examples(examples_path(boat_model_path))
    assert kept.lineage == boat_model.version.lineage
    assert any(np.isfinite(example.held_from) for example in kept.examples)
    for example, original in zip(
        kept.examples, load_examples(read_labels(boat_labels), 0), strict=True
    ):
        np.testing.assert_array_equal(example.picture.planes, original.picture.planes)
        np.testing.assert_array_equal(example.labels.boxes, original.labels.boxes)


def test_objects_in_one_column_are_not_all_held_back(boat_labels):
    example = load_examples(read_labels(boat_labels), 0)[0]
    boxes = np.array([[10.0, y, 30, y + 20] for y in range(0, 400, 50)])
    column = replace(example, labels=replace(example.labels, boxes=boxes))
    (held,) = hold_back([column], np.random.default_rng(0))
    assert not held.is_held(centres(boxes)).all()


def test_a_missing_label_is_pointed_at_and_its_object_still_found(tmp_path, quick_recipe):
    harbour = Harbour(0, (1560, 1040))
    path = harbour.save_labelled(tmp_path, range(3))
    coco = json.loads(path.read_text())
    # One can be missed by chance: it may be taught as background before it looks convincing.
    lost = np.array([coco["annotations"].pop(index)["bbox"] for index in (15, 10, 5, 0)])
    path.write_text(json.dumps(coco))
    model = foveate.train(path, overhead=True, recipe=quick_recipe, note=(notes := []).append)
    named = np.array(re.findall(r"frame-0.jpg at (\d+), (\d+)", notes[0]), float)
    assert np.abs(named[:, None] - lost[:, :2] - lost[:, 2:] / 2).max(axis=2).min() < 10
    pixels, boxes = harbour.frame(0)
    found = foveate.detect_array(model, pixels).boxes
    assert (iou(boxes[:20:5, None], found).max(axis=1) > 0.5).sum() >= 3


def test_one_box_trains_but_gives_no_estimate(tmp_path, quick_recipe):
    cv2.imwrite(tmp_path / "a.png", np.pad(np.full((20, 20), 200, np.uint8), 30))
    labels = write_csv(tmp_path / "one.csv", [("a.png", 30, 30, 50, 50, "square")])
    model = foveate.train(labels, recipe=with_steps(load_recipe(quick_recipe), 16))
    assert (model.estimate, model.planes) == (None, 1)


def test_classes_of_very_different_sizes_are_found_in_a_further_band(tmp_path, quick_recipe):
    """The objects show in the fourth band alone: small discs, and squares six times as wide."""
    rng = np.random.default_rng(0)

    def scene(name):
        bands = rng.integers(60, 100, (4, 480, 640), dtype=np.uint8)
        x, y = rng.integers(20, 150), rng.integers(20, 320)
        bands[3, y : y + 132, x : x + 132] = 200
        rows = [(name, x, y, x + 132, y + 132, "square")]
        for spot in range(6):
            x, y = int(rng.integers(340, 610)), 40 + 75 * spot
            cv2.circle(bands[3], (x, y), 11, 200, -1)
            rows.append((name, x - 11, y - 11, x + 12, y + 12, "disc"))
        profile = {"width": 640, "height": 480, "count": 4, "dtype": "uint8"}
        with rasterio.open(tmp_path / name, "w", photometric="RGB", **profile) as raster:
            raster.write(bands)
        return rows

    train = write_csv(tmp_path / "train.csv", [row for n in range(5) for row in scene(f"{n}.tif")])
    test = write_csv(tmp_path / "test.csv", scene("8.tif") + scene("9.tif"))
    model = foveate.train(train, recipe=quick_recipe)
    figures = foveate.evaluate(model, test)
    assert min(row["ap50"] for row in figures["classes"].values()) > 0.9
    assert list(foveate.evaluate(model, test, classes=["disc"])["classes"]) == ["disc", "square"]

    foveate.detect(model, tmp_path / "9.tif", tmp_path / "out.jsonl", classes=["square"])
    found = json.loads((tmp_path / "out.jsonl").read_text())["detections"]
    assert {each["label"] for each in found} == {"square"}
    cv2.imwrite(tmp_path / "photo.png", np.zeros((50, 50, 3), np.uint8))
    with pytest.raises(foveate.InputError, match=r"photo\.png: has 3 bands, but the model needs 4"):
        foveate.detect(model, tmp_path / "photo.png", tmp_path / "out.jsonl")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cells: 16, size: 6", "cells: 15, size: 6", r"first\.layers\.0\.cells.*multiple of 4"),
        ("crop: 56", "crop: 50", "multiple of 8"),
        ("object_size", "objectsize", "object_size|objectsize"),
        ("batch: 16", "batch: [", "line"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, quick_recipe, old, new, message):
    (tmp_path / "mine.yaml").write_text(quick_recipe.read_text().replace(old, new))
    with pytest.raises(foveate.InputError, match=f"mine.yaml: .*({message})"):
        load_recipe(tmp_path / "mine.yaml")
