"""Any scene in, a right layer out."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.warp import Resampling, calculate_default_transform, reproject

import foveate
from foveate.deployments import detection
from foveate.operators.geography import project
from foveate.operators.layers import Layer
from foveate.operators.sinks import geopackage
from foveate.operators.sources.raster import Raster
from tests.deployments.satellite.ground import (
    CRS,
    NORTH,
    PIXEL,
    WEST,
    area,
    assert_same_places,
    harbour,
    layer,
    on_ground,
    places,
    scene,
    serving,
)
from tests.operators.sources.making import noise, raster


@pytest.fixture
def find(model, tmp_path):
    def find(source, **options):
        foveate.detect(model, source, tmp_path / "found.gpkg", **options)
        return places(tmp_path / "found.gpkg")

    return find


def warped(path, crs, resolution=None):
    pixels, grid = harbour()[0], Affine(PIXEL, 0, WEST, 0, -PIXEL, NORTH)
    bounds = rasterio.transform.array_bounds(*pixels.shape[1:], grid)
    target, width, height = calculate_default_transform(
        CRS, crs, *pixels.shape[:0:-1], *bounds, resolution=resolution
    )
    values = np.zeros((3, height, width), np.uint8)
    options = {"dst_transform": target, "dst_crs": crs, "resampling": Resampling.cubic}
    reproject(pixels, values, grid, src_crs=CRS, **options)
    return raster(path, values, crs=crs, transform=target, nodata=0)


def test_the_layer_lies_on_the_boats(boats):
    distances = np.linalg.norm(boats[:, None] - harbour()[1].reshape(-1, 2, 2).mean(1), axis=2)
    assert (distances.min(axis=0) < 10).mean() > 0.9


def test_a_crowded_scene_gives_the_same_files_at_any_tile_size_on_either_engine(model, tmp_path):
    pixels, boxes = harbour()
    middles = boxes.reshape(-1, 2, 2).mean(axis=1).astype(int).clip(36, (1004, 744))
    chips = np.array([pixels[:, y - 36 : y + 36, x - 36 : x + 36] for x, y in middles])
    grid = chips[np.random.default_rng(0).integers(len(chips), size=(48, 48))]
    source = scene(tmp_path / "a.tif", grid.transpose(2, 0, 3, 1, 4).reshape(3, 3456, 3456))
    written = set()
    for tile, engine in ((256, "inline"), (1000, "ray"), (4096, "inline")):
        outputs = [tmp_path / f"{tile}.{kind}" for kind in ("geojson", "jsonl", "csv")]
        foveate.detect(model, source, outputs, tile=tile, engine=engine, threshold=0.1)
        written.add(tuple(path.read_bytes() for path in outputs))
    ((_, line, _),) = written
    assert len(json.loads(line)["detections"]) > 2000


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("uint16", 257, 0), ("uint16", 23, 1000), ("float32", 1 / 255, 0), ("int16", 40, -9000)],
)
def test_other_units_give_the_same_objects(find, boats, tmp_path, dtype, gain, offset):
    values = ((harbour()[0] + noise(3, 780, 1040) / 255 - 0.5) * gain + offset).astype(dtype)
    assert_same_places(find(scene(tmp_path / "a.tif", values)), boats)


@pytest.mark.parametrize("gain", [23, 10_000 / 255])
def test_widened_8_bit_values_are_restored_exactly(find, boats, tmp_path, gain):
    values = np.rint(harbour()[0] * float(gain)).astype("uint16")
    assert np.array_equal(find(scene(tmp_path / "a.tif", values)), boats)


@pytest.mark.parametrize(
    ("crs", "resolution"),
    [("EPSG:4326", (9e-6, 3e-6)), ("EPSG:3857", None), ("EPSG:2237", None), (CRS, 0.2), (CRS, 1.1)],
)
def test_other_grids_give_the_same_objects_at_any_tile_size(find, boats, tmp_path, crs, resolution):
    source = warped(tmp_path / "a.tif", crs, resolution)
    assert_same_places(found := find(source), boats)
    assert np.array_equal(find(source, tile=400), found)


def test_pixel_outputs_are_in_the_files_own_pixels(model, boats, tmp_path):
    (result,) = foveate.results(model, warped(tmp_path / "a.tif", CRS, PIXEL / 2))
    assert_same_places(result.detections.boxes.reshape(-1, 2, 2).mean(axis=1) / 2, boats)


def test_an_overview_is_read_in_place_of_finer_pixels(find, boats, tmp_path):
    with rasterio.open(source := warped(tmp_path / "a.tif", CRS, PIXEL / 2), "r+") as dataset:
        dataset.build_overviews([2, 4], Resampling.average)
    with rasterio.open(source, "r+") as dataset:
        dataset.write(np.full((3, *dataset.shape), 60, np.uint8))
    assert_same_places(find(source), boats)


def test_a_turned_scene_lands_in_the_same_place(find, boats, tmp_path):
    turned = Affine(0, PIXEL, WEST, -PIXEL, 0, NORTH)
    source = scene(tmp_path / "a.tif", harbour()[0].swapaxes(1, 2), transform=turned)
    assert_same_places(find(source), boats)


def test_control_points_that_bend_place_objects_rightly(find, boats, tmp_path):
    def bent(points):
        return points + np.outer((points[:, 1] - 390) ** 2 / 4000, (1, 0))

    grid = np.mgrid[:1041:130, :781:130].reshape(2, -1).T.astype(float)
    pairs = zip(grid, on_ground(bent(grid)), strict=True)
    points = [GroundControlPoint(y, x, *ground) for (x, y), ground in pairs]
    source = raster(tmp_path / "a.tif", harbour()[0], gcps=points, crs=CRS)
    assert_same_places(find(source), bent(boats), within=3)


def test_a_scene_on_the_date_line_is_counted_on_both_sides(model, boats, tmp_path):
    ((x, y),) = project(np.array([[180.0, -17.0]]), "EPSG:4326", "EPSG:32760")
    place = {"crs": "EPSG:32760", "transform": Affine(PIXEL, 0, x - 260, 0, -PIXEL, y)}
    sides = [shapely.box(179.9, -17.1, 180, -16.9), shapely.box(-180, -17.1, -179.9, -16.9)]
    features = [{"type": "Feature", "geometry": side.__geo_interface__} for side in sides]
    zones = tmp_path / "zones.geojson"
    zones.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    foveate.detect(model, scene(tmp_path / "a.tif", **place), tmp_path / "a.gpkg", aoi=zones)
    west, east = foveate.count(tmp_path / "a.gpkg", zones)
    assert west["count"] + east["count"] == len(boats)
    assert west["observed_km2"] == pytest.approx(east["observed_km2"], rel=0.1)
    assert west["observed_km2"] + east["observed_km2"] == pytest.approx(0.2028, rel=0.01)


def test_bands_go_by_name_or_by_choice(find, boats, tmp_path):
    shuffled = np.concatenate([harbour()[0][:1] // 9, harbour()[0][::-1]])
    source = scene(tmp_path / "a.tif", shuffled, photometric="minisblack")
    assert_same_places(find(source, bands="4,3,2"), boats, within=1e-3)
    with rasterio.open(source, "r+") as dataset:
        dataset.descriptions = ("Near infrared", "Blue", "GREEN", "red")
    assert_same_places(find(source), boats, within=1e-3)
    with pytest.raises(foveate.InputError, match="no band '5'; its bands are 1 nir, 2 blue"):
        find(source, bands=[5])


def test_scale_and_offset_tags_are_applied(find, boats, tmp_path):
    gains, offsets = np.array([8, 200, 30]), np.array([5000, 0, 900])
    stored = harbour()[0] * gains[:, None, None] + offsets[:, None, None]
    with rasterio.open(source := scene(tmp_path / "a.tif", stored.astype("uint16")), "r+") as tif:
        tif.scales, tif.offsets = 1 / gains / 255, -offsets / gains / 255
    assert_same_places(find(source), boats, within=1e-3)


def test_unsuitable_scenes_are_refused_with_the_cause(model, find, tmp_path):
    with pytest.raises(foveate.InputError, match=r"a\.tif: its pixels of 10 m are too coarse"):
        find(warped(tmp_path / "a.tif", CRS, 10))
    with pytest.raises(foveate.InputError, match="no known place on the map"):
        find(raster(tmp_path / "b.tif", harbour()[0]))
    four = foveate.load(model)
    four = replace(
        four, planes=4, imagery=replace(four.imagery, bands=("red", "green", "blue", ""))
    )
    with pytest.raises(foveate.InputError, match="has 3 bands, but the model needs 4"):
        foveate.detect(four, scene(tmp_path / "c.tif"), tmp_path / "c.gpkg")


def test_nothing_is_found_on_emptiness_or_its_edge(find, boats, tmp_path):
    pixels = harbour()[0].astype(np.float32)
    holes = np.zeros(pixels.shape[1:], np.uint8)
    for x, y in np.mgrid[40:1040:110, 40:780:110].reshape(2, -1).T:
        if np.linalg.norm(boats - (x, y), axis=1).min() > 90:
            cv2.ellipse(holes, (int(x), int(y)), (30, 10), x + y, 0, 360, 1, -1)
    assert holes.any()
    pixels[:, holes > 0] = np.nan
    assert_same_places(find(scene(tmp_path / "a.tif", pixels)), boats)


def test_blocks_that_were_never_written_are_not_decoded(find, boats, tmp_path, monkeypatch):
    pixels = np.pad(harbour()[0], ((0, 0), (0, 3000), (0, 0)))
    source = scene(tmp_path / "a.tif", pixels, nodata=0, tiled=True, sparse_ok=True)
    windows, read = [], Raster.read
    monkeypatch.setattr(Raster, "read", lambda self, at: windows.append(at) or read(self, at))
    assert_same_places(find(source, tile=512), boats)
    assert max(top for _, top, _, _ in windows) < 1024


@pytest.mark.parametrize("kind", ["aoi", "polygons", "raster"])
def test_an_area_or_a_mask_hides_ground_and_counts_say_so(find, boats, tmp_path, kind):
    if kind == "raster":
        coarse = Affine(10, 0, WEST + 260, 0, -10, NORTH + 50)
        raster(tmp_path / "a_cloud.tif", np.ones((1, 50, 40), "uint8"), crs=CRS, transform=coarse)
    options = {
        "aoi": {"aoi": layer(tmp_path / "aoi.shp", [area(-99, -99, 520, 900)], "EPSG:4326")},
        "polygons": {"mask": layer(tmp_path / "m.gpkg", [area(520, -99, 2000, 900)], "EPSG:3857")},
        "raster": {"mask": tmp_path / "{stem}_cloud.tif"},
    }[kind]
    clear = boats[boats[:, 0] < 520]
    assert_same_places(find(scene(tmp_path / "a.tif"), tile=256, **options), clear, within=1e-3)
    zones = [area(0, 0, 1040, 780), area(600, 0, 900, 780), area(0, 0, 5, 5)]
    rows = foveate.count(tmp_path / "found.gpkg", layer(tmp_path / "zones.gpkg", zones))
    assert [row["count"] for row in rows] == [len(clear), None, 0]
    assert [row["observed"] for row in rows] == pytest.approx([0.5, 0, 1], abs=0.01)


def test_an_area_that_was_edited_is_read_again(find, boats, tmp_path):
    source = scene(tmp_path / "a.tif", np.tile(harbour()[0], (1, 1, 3)))
    for right in (520, 780):
        aoi = layer(tmp_path / "aoi.geojson", [area(0, 0, right, 780)])
        assert_same_places(find(source, aoi=aoi, tile=1024), boats[boats[:, 0] < right])


def test_an_area_that_misses_the_scene_is_refused(find, tmp_path):
    elsewhere = layer(tmp_path / "aoi.gpkg", [area(9000, 0, 9900, 900)])
    with pytest.raises(foveate.InputError, match=r"aoi\.gpkg: the area lies outside .*a\.tif"):
        find(scene(tmp_path / "a.tif"), aoi=elsewhere)


@pytest.mark.parametrize(
    ("name", "driver"), [("b.jp2", "JP2OpenJPEG"), ("b.vrt", "VRT"), ("b.tif", "COG")]
)
def test_other_formats_are_read(find, boats, tmp_path, name, driver):
    rasterio.shutil.copy(scene(tmp_path / "a.tif"), tmp_path / name, driver)
    assert_same_places(find(tmp_path / name), boats)


def test_a_bucket_is_read(find, boats, tmp_path, monkeypatch):
    (tmp_path / "bucket").mkdir()
    scene(tmp_path / "bucket" / "a.tif", tiled=True)
    with serving(tmp_path) as address:
        monkeypatch.setenv("AWS_S3_ENDPOINT", address.removeprefix("http://"))
        monkeypatch.setenv("AWS_HTTPS", "NO")
        monkeypatch.setenv("AWS_VIRTUAL_HOSTING", "FALSE")
        assert_same_places(find("s3://bucket/a.tif"), boats, within=1e-3)


def test_a_link_that_fails_is_named_without_its_token_and_the_job_resumes(
    model, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(detection, "WORTH_A_LEDGER", 0)
    source = scene(tmp_path / "a.tif", np.tile(harbour()[0], (1, 5, 1)), tiled=True)
    outputs, read, expired = [tmp_path / "a.geojson", tmp_path / "a.jsonl"], Raster.read, []

    def reading(self, window):
        expired[:] = [True] * (window[1] > 0)
        return read(self, window)

    with serving(tmp_path, lambda path, body: 403 if expired else None) as address:
        url, options = f"{address}/a.tif?token=hunter2", {"tile": 512, "lanes": 1}
        with monkeypatch.context() as patch:
            patch.setattr(Raster, "read", reading)
            with pytest.raises(foveate.InputError, match=r"a\.tif: .*403") as refusal:
                foveate.detect(model, url, outputs, **options)
        assert list(tmp_path.glob(".*ledger*"))
        expired.clear()
        foveate.detect(model, url, outputs, **options)
    assert "hunter2" not in f"{refusal.value} {caplog.text} {[o.read_text() for o in outputs]}"
    assert not list(tmp_path.glob(".*"))
    foveate.detect(model, source, tmp_path / "b.geojson")
    assert np.array_equal(places(outputs[0]), places(tmp_path / "b.geojson"))


def test_an_output_that_a_gis_has_locked_loses_nothing(find, boats, tmp_path, monkeypatch):
    monkeypatch.setattr(detection, "WORTH_A_LEDGER", 0)
    monkeypatch.setattr(geopackage, "BUSY_SECONDS", 0.05)
    earlier = find(scene(tmp_path / "b.tif", harbour()[0][..., :520]))
    with closing(sqlite3.connect(tmp_path / "found.gpkg")) as gis:
        gis.execute("BEGIN EXCLUSIVE")
        with pytest.raises(foveate.InputError, match=r"found\.gpkg: .*locked"):
            find(source := scene(tmp_path / "a.tif"))
    assert np.array_equal(places(tmp_path / "found.gpkg"), earlier)
    monkeypatch.setattr(Raster, "read", None)
    assert np.array_equal(find(source), boats)


def test_attention_is_a_cog_on_the_boats_at_any_tile_size(model, boats, tmp_path):
    source, maps = warped(tmp_path / "a.tif", "EPSG:4326", (9e-6, 3e-6)), []
    for tile in (256, 4096):
        foveate.detect(model, source, tmp_path / "a.csv", attention=tmp_path / f"{tile}", tile=tile)
        (path,) = (tmp_path / f"{tile}").iterdir()
        with rasterio.open(path) as cog:
            assert cog.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
            maps.append(cog.read(1))
            on_boats = list(cog.sample(project(on_ground(boats), CRS, "EPSG:4326")))
    assert np.array_equal(*maps)
    assert np.median(on_boats) > 4 * np.percentile(maps[0], 90)


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="needs GDAL's programs")
def test_gdal_reads_what_is_written(model, boats, tmp_path):
    def output(*command):
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert not done.stderr
        return done.stdout

    layers = [tmp_path / f"a.{kind}" for kind in ("gpkg", "geojson", "csv")]
    foveate.detect(model, scene(tmp_path / "a_20240131.tif"), layers, attention=tmp_path / "heat")
    for path in layers:
        assert f"Feature Count: {len(boats)}\n" in output("ogrinfo", "-so", "-al", path)
        assert "2024" in output("ogrinfo", "-al", "-q", path)
    assert "UTM zone 17N" in output("gdalinfo", *(tmp_path / "heat").iterdir())
    zones = layer(tmp_path / "zones.gpkg", [area(0, 0, 1040, 780), area(2000, 0, 2100, 100)])
    for counts in (tmp_path / "counts.gpkg", tmp_path / "counts.geojson"):
        foveate.count(layers[0], zones, output=counts)
        assert "= (null)" in output("ogrinfo", "-al", "-q", counts)
        assert Layer.read(counts).field("count")[0] == len(boats)


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        *[(name, None) for name in ("OSBS_029", "spacenet_uint16", "aerial_internal_mask")],
        *[(name, None) for name in ("jpeg_in_tiff", "landsat_nodata_collar", "float32_nan")],
        *[(name, None) for name in ("world_epsg4326", "cog_overviews_uint16", "gcp_only")],
        *[
            (name, "no known place")
            for name in ("float32_nan_tiny", "rotated_tiny", "modis_worldfile")
        ],
    ],
)
def test_real_rasters_give_a_layer_on_their_ground_or_a_refusal(
    boat_model, data, tmp_path, name, refusal
):
    (source,) = (p for p in (data / "rasters").glob(f"{name}.*") if p.suffix in (".tif", ".jpg"))
    if refusal:
        with pytest.raises(foveate.InputError, match=refusal):
            foveate.detect(boat_model, source, tmp_path / "a.gpkg")
        return
    foveate.detect(boat_model, source, tmp_path / "a.gpkg", threshold=0)
    (ground,) = Layer.read(tmp_path / "a.gpkg", "scenes").shapes
    with rasterio.open(source) as dataset, rasterio.vrt.WarpedVRT(dataset, crs="EPSG:4326") as flat:
        frame = shapely.box(*flat.bounds)
    assert (ground & frame).area > max(0.99 * ground.area, 0.3 * frame.area)
    found = Layer.read(tmp_path / "a.gpkg", "objects").shapes
    assert shapely.intersects(ground, found).all()
