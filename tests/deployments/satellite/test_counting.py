import csv
import io

import pytest
from click.testing import CliRunner

import foveate
from foveate.deployments import cli
from tests.deployments.satellite.ground import area, harbour, layer, places, scene


@pytest.mark.parametrize("kind", ["gpkg", "geojson"])
@pytest.mark.parametrize("cut", range(3))
def test_scenes_of_one_day_count_each_object_once(model, boats, tmp_path, kind, cut):
    """The first scene ends on a boat, or just beside one."""
    edge = int(sorted(boats[:, 0])[len(boats) * 2 // 3]) + 25 * (cut - 1)
    start, pixels = int(edge * 0.7), harbour()[0]
    scenes = [
        scene(tmp_path / "east_2024-05-02.tif", pixels[..., start:], left=start),
        scene(tmp_path / "late_20240101T101500.tif"),
        scene(tmp_path / "west_2024-05-02.tif", pixels[..., :edge]),
    ]
    foveate.detect(model, scenes, output := tmp_path / f"a.{kind}")
    rows = foveate.count(output, layer(tmp_path / "zones.gpkg", [area(0, 0, 1040, 780)]))
    # The small model may see a boat twice, so count what each shows on its side of open water.
    water = max(range(start + 40, edge - 40), key=lambda x: abs(boats[:, 0] - x).min())
    for name, path in (("east", scenes[0]), ("west", scenes[2])):
        foveate.detect(model, path, tmp_path / f"{name}.gpkg")
    east, west = (places(tmp_path / f"{name}.gpkg")[:, 0] for name in ("east", "west"))
    once = (east > water).sum() + (west < water).sum()
    assert once < len(east) + len(west)
    expected = [("2024-01-01", len(boats), 1), ("2024-05-02", once, 1)]
    assert [(row["date"], row["count"], row["observed"]) for row in rows] == expected


def test_the_command_prints_a_table_in_which_names_stay_text(model, boats, tmp_path):
    foveate.detect(model, scene(tmp_path / "a.tif"), tmp_path / "a.geojson")
    shapes = [area(0, 0, 520, 780), area(5000, 0, 6000, 780)]
    zones = layer(tmp_path / "zones.shp", shapes, "EPSG:4326", Name=["=1+1", "far"])
    arguments = ["count", str(tmp_path / "a.geojson"), "--by", str(zones)]
    near, far = csv.DictReader(io.StringIO(CliRunner().invoke(cli.foveate, arguments).stdout))
    assert (near["zone"], int(near["count"])) == ("'=1+1", (boats[:, 0] < 520).sum())
    assert (far["count"], far["observed"]) == ("", "0.0")
    (whole,) = foveate.count(tmp_path / "a.geojson", threshold=1)
    assert (whole["count"], whole["observed_km2"]) == (0, pytest.approx(0.2028, rel=0.01))


def test_what_cannot_be_counted_is_refused(tmp_path):
    zones = layer(tmp_path / "zones.geojson", [area(0, 0, 9, 9)])
    with pytest.raises(foveate.InputError, match="no list of scenes"):
        foveate.count(zones)
    with pytest.raises(foveate.InputError, match="is one of the inputs"):
        foveate.count(tmp_path / "a.gpkg", zones, output=zones)
