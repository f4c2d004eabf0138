import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from rasterio.warp import transform

from foveate.operators.frame import Georeference
from foveate.operators.sinks import open_sink
from foveate.operators.sources import open_inputs
from foveate.stream.protocols import InputError
from tests.operators.sinks.results import DEGREES, result, write_all
from tests.operators.sources.making import TILING, photo

AWKWARD = 'a "b", 100%s\n\\ é'


def written(path, *results, source=None):
    write_all(open_sink(path, source), results)
    return path.read_text()


def geometry(tmp_path, affine, crs):
    found = result(georeference=Georeference(affine, crs))
    return json.loads(written(tmp_path / "a.geojson", found))["features"][0]["geometry"]


def signed_area(ring):
    x, y = (np.array(ring) - ring[0]).T
    return (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2


def test_jsonl_has_a_line_for_every_frame(tmp_path):
    late = replace(result([], frame=1, time=1 / 3), unverified=2)
    text = written(tmp_path / "a.jsonl", result(names=(AWKWARD,), source=AWKWARD), late)
    first, second = map(json.loads, text.splitlines())
    detections = [{"box": [10, 20, 30, 44], "score": 0.9, "label": AWKWARD}]
    assert first == {
        "source": AWKWARD,
        "frame": 0,
        "time": None,
        "model": "m.1",
        "detections": detections,
    }
    assert (second["time"], second["detections"], second["unverified"]) == (0.333333, [], 2)


def test_a_dash_means_standard_output(tmp_path, capsys):
    write_all(open_sink("-"), [result()])
    assert capsys.readouterr().out == written(tmp_path / "a.jsonl", result())


def test_coco_results_use_the_ids_of_a_coco_input(tmp_path):
    labels = {
        "info": {},
        "images": [{"id": 0, "file_name": photo(tmp_path / "a.png").name}],
        "categories": [{"id": 0, "name": "Person"}, {"id": 7, "name": "car"}],
        "annotations": [],
    }
    (tmp_path / "set.json").write_text(json.dumps(labels))
    source = open_inputs([tmp_path / "set.json"], TILING)
    found = result([(10, 20, 30, 44)] * 3, names=("car", "person", "dog"), image_id=0)
    written(tmp_path / "a.json", found, source=source)
    loaded = COCO(tmp_path / "set.json").loadRes(str(tmp_path / "a.json")).anns.values()
    assert [(row["image_id"], row["category_id"]) for row in loaded] == [(0, 7), (0, 0), (0, 10)]
    assert all(row["bbox"] == [10, 20, 20, 24] for row in loaded)


def test_coco_results_of_other_inputs_are_numbered_and_named(tmp_path):
    (row,) = json.loads(written(tmp_path / "a.json", result([]), result(source=AWKWARD)))
    assert row.items() >= {"image_id": 2, "file_name": AWKWARD, "label": "car"}.items()


def test_a_run_with_no_objects_still_gives_valid_files(tmp_path):
    nothing = result([], georeference=DEGREES)
    assert json.loads(written(tmp_path / "a.json", nothing)) == []
    assert json.loads(written(tmp_path / "a.geojson", nothing))["features"] == []
    assert written(tmp_path / "a.csv", nothing).count("\n") == 1


@pytest.mark.parametrize("turn", [(2, 0, 0, -2), (2, 0, 0, 2), (1.6, 1.2, 1.2, -1.6)])
def test_geojson_lands_on_the_box_and_runs_anticlockwise(tmp_path, turn):
    a, b, d, e = turn
    (ring,) = geometry(tmp_path, (a, b, 400_000, d, e, 3_000_000), "EPSG:32617")["coordinates"]
    ground = np.array(transform("EPSG:4326", "EPSG:32617", *np.transpose(ring)))
    pixels = np.linalg.solve([[a, b], [d, e]], ground - [[400_000], [3_000_000]]).T.round(2)
    assert set(map(tuple, pixels)) == {(10, 20), (30, 20), (30, 44), (10, 44)}
    assert ring[0] == ring[-1]
    assert signed_area(ring) > 0


@pytest.mark.parametrize(("west", "expected"), [(10, 10.01), (350, -9.99), (179.97, 179.98)])
def test_geojson_is_longitude_then_latitude(tmp_path, west, expected):
    shape = geometry(tmp_path, (0.001, 0, west, 0, -0.001, 50), "EPSG:4326")
    assert shape["type"] == "Polygon"
    assert np.min(shape["coordinates"][0], axis=0) == pytest.approx([expected, 49.956])


@pytest.mark.parametrize(
    ("affine", "crs", "area"),
    [
        ((0.001, 0, 179.985, 0, -0.001, 50), "EPSG:4326", 480e-6),
        ((0.001, 0, -180.025, 0, -0.001, 50), "EPSG:4326", 480e-6),
        ((80, 60, 830_000, 60, -80, 10_000), "EPSG:32660", 480 * (100 / 111_000) ** 2),
    ],
)
def test_a_box_on_the_date_line_is_cut_in_two(tmp_path, affine, crs, area):
    (west,), (east,) = geometry(tmp_path, affine, crs)["coordinates"]
    assert all(179.9 < longitude <= 180 for longitude, _ in west)
    assert all(-180 <= longitude < -179.9 for longitude, _ in east)
    assert signed_area(west) + signed_area(east) == pytest.approx(area, rel=0.01)


@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_geojson_never_holds_pixel_coordinates(tmp_path, crs):
    georeference = crs and replace(DEGREES, crs=crs)
    with pytest.raises(InputError, match=r"scene\.tif: has no known place"):
        written(tmp_path / "a.geojson", result(georeference=georeference))
    assert not (tmp_path / "a.geojson").exists()


def test_csv_has_a_row_for_each_object_and_no_formula(tmp_path):
    names = (AWKWARD, "=1+1", "\t@a", "-b", "+c")
    many = result([(-1, 20, 30, 44)] * 5, names, source="=a\udcff.png")
    written(tmp_path / "a.csv", many, result(georeference=DEGREES))
    with (tmp_path / "a.csv").open(newline="") as file:
        *rows, located = csv.DictReader(file)
    assert [row["label"] for row in rows] == [AWKWARD, *(f"'{name}" for name in names[1:])]
    assert (rows[0]["source"][:3], rows[0]["x0"], rows[0]["longitude"]) == ("'=a", "-1.00", "")
    assert (float(located["longitude"]), float(located["latitude"])) == (10.02, 49.968)
