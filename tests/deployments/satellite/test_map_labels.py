import numpy as np
import pytest
import rasterio
import shapely

import foveate
from foveate.operators.detections import centres, extents
from foveate.operators.imagery import Viewing
from foveate.operators.labels import read_labels
from foveate.operators.labels.pixels import pictures_of
from foveate.operators.learning.examples import hold_back, load_examples
from tests.deployments.satellite.ground import (
    CRS,
    NORTH,
    WEST,
    area,
    harbour,
    layer,
    on_ground,
    scene,
)
from tests.operators.sources.making import noise, raster

BOXES = harbour()[1]
OUTLINES = [area(*box) for box in BOXES]
POINTS = shapely.points(on_ground(centres(BOXES)))


def in_scene(labels):
    boxes = np.vstack([i.boxes + np.tile((i.window or (0, 0))[:2], 2) for i in labels.images])
    return boxes[np.argsort(boxes[:, 0])]


@pytest.mark.parametrize(
    ("name", "crs"), [("m.geojson", "EPSG:4326"), ("m.gpkg", "EPSG:3857"), ("m.shp", CRS)]
)
def test_every_format_and_system_gives_the_same_boxes(tmp_path, name, crs):
    scene(tmp_path / "a.tif")
    path = layer(tmp_path / name, OUTLINES, crs, kind=["yawl", "ketch"] * 6)
    labels = read_labels(path, label_field="kind")
    assert labels.names == ("ketch", "yawl")
    assert in_scene(labels) == pytest.approx(BOXES[np.argsort(BOXES[:, 0])], abs=0.05)


def test_points_get_their_size_on_the_ground_and_scenes_one_resolution(tmp_path):
    (home := tmp_path / "scenes").mkdir()
    for name, step in (("a", 2), ("b", 2), ("c", 1)):
        grid = rasterio.Affine(step / 2, 0, WEST, 0, -step / 2, NORTH)
        scene(home / f"{name}.tif", harbour()[0][:, ::step, ::step], transform=grid)
    scene(home / "elsewhere.tif", left=50_000)
    layer(tmp_path / "m.gpkg", [area(0, 0, 1, 1)], name="other")
    layer(tmp_path / "m.gpkg", [shapely.MultiPoint(POINTS)], name="boats")
    labels = read_labels(tmp_path / "m.gpkg:boats", images=home, size="30m")
    assert labels.imagery.resolution == pytest.approx(1, rel=0.001)
    assert extents(in_scene(labels)) == pytest.approx(np.full((36, 2), 30), rel=0.01)
    assert [image.within for image in labels.images] == pytest.approx([22.5] * 3, rel=0.01)
    first, _, last = (picture.to_rgb().astype(int) for _, picture in pictures_of(labels))
    assert np.abs(first - last).mean() < 3


def test_only_the_labelled_corner_of_a_huge_scene_is_read(tmp_path):
    grid = rasterio.Affine(0.5, 0, WEST, 0, -0.5, NORTH)
    profile = {"dtype": "uint8", "tiled": True, "sparse_ok": True}
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 60_000, 60_000, 3, CRS, grid, **profile
    ) as f:
        f.write(harbour()[0], window=((0, 780), (0, 1040)))
    labels = read_labels(layer(tmp_path / "m.gpkg", OUTLINES))
    assert "around the labels" in labels.ground
    examples = hold_back(load_examples(labels, 0), np.random.default_rng(0))
    assert sum(len(each.labels.boxes) for each in examples) == len(BOXES)
    assert max(max(each.labels.window) for each in examples) < 1500
    known = sum(each.labels.known.sum() for each in examples)
    assert 0.6 < known / (1040 * 780) < 1.2
    for each in examples:
        assert not (each.held_part().labels.known & ~each.labels.known).any()
    everywhere = layer(tmp_path / "aoi.gpkg", [area(0, 0, 12_000, 12_000)])
    labels = read_labels(tmp_path / "m.gpkg", viewing=Viewing(aoi=everywhere))
    assert len(load_examples(labels, 3)) < 40 < len(labels.images)


def test_ground_between_two_labelled_patches_stays_unknown(tmp_path):
    scene(tmp_path / "a.tif", np.tile(harbour()[0], (1, 1, 5)))
    far = [area(*box + np.array([4160, 0, 4160, 0])) for box in BOXES]
    labels = read_labels(layer(tmp_path / "m.gpkg", OUTLINES + far))
    columns = np.concatenate([np.flatnonzero(i.known.any(0)) + i.window[0] for i in labels.images])
    assert not ((columns > 1200) & (columns < 4000)).any()


def test_deep_values_keep_the_mapping_of_training(tmp_path):
    values = noise(4, 780, 1040, low=200, high=3000, dtype="uint16")
    scene(tmp_path / "a.tif", values)
    imagery = read_labels(layer(tmp_path / "m.gpkg", OUTLINES)).imagery
    assert np.array(imagery.ranges) == pytest.approx(np.tile((205, 2995), (4, 1)), abs=5)
    scene(tmp_path / "a.tif", values // 2)
    ((_, dim),) = pictures_of(read_labels(tmp_path / "m.gpkg", viewing=Viewing(imagery)))
    assert dim.planes[3].max() < 125


@pytest.mark.parametrize(
    ("shapes", "options", "cause"),
    [
        ([area(9000, 0, 9050, 50)], {}, r"m\.gpkg: no label lies on .*a\.tif"),
        (POINTS, {}, "feature 1: a point has no size"),
        (POINTS, {"size": "8 feet"}, "pixels or metres"),
        (OUTLINES, {"label_field": "kind"}, "has no field 'kind'"),
        (OUTLINES, {"bands": "1,2,9"}, "has no band '9'"),
    ],
)
def test_bad_labels_are_refused_with_the_cause(tmp_path, shapes, options, cause):
    scene(tmp_path / "a.tif")
    with pytest.raises(foveate.InputError, match=cause):
        foveate.train(layer(tmp_path / "m.gpkg", shapes), **options)


def test_map_labels_need_a_raster_on_the_map_and_a_sound_file(tmp_path):
    raster(tmp_path / "a.tif", harbour()[0])
    with pytest.raises(foveate.InputError, match=r"a\.tif: has no known place"):
        read_labels(layer(tmp_path / "m.gpkg", OUTLINES))
    for name in ("n.gpkg", "n.geojson", "n.shp"):
        (tmp_path / name).write_text("<OGRVRTDataSource></OGRVRTDataSource>")
        with pytest.raises(foveate.InputError, match="not a readable map layer"):
            read_labels(tmp_path / name)


def test_evaluation_by_distance_gives_the_counts_bias(model, boats, tmp_path):
    scene(tmp_path / "a.tif")
    marks = layer(tmp_path / "m.geojson", shapely.points(on_ground(boats[2:] + np.array([8, 0]))))
    options = {"aoi": layer(tmp_path / "aoi.gpkg", [area(0, 0, 1040, 780)])}
    near = foveate.evaluate(model, marks, within="4.5m", report=tmp_path / "r.html", **options)
    assert (near["recall"], near["count_bias"]) == (1, pytest.approx(2 / (len(boats) - 2)))
    assert near["ap50_95"] is None
    assert foveate.evaluate(model, marks, within="3.5m", **options)["recall"] == 0
    by_overlap = foveate.evaluate(model, layer(tmp_path / "n.gpkg", OUTLINES), **options)
    assert by_overlap["f1"] > 0.85
