import numpy as np
import pytest
import rasterio

from foveate.operators.imagery import Imagery, Viewing
from foveate.operators.sources.acquisition import acquired
from foveate.operators.sources.pictures import open_scene
from foveate.operators.sources.view import View
from tests.operators.sources.making import UTM, noise, raster, read_all


@pytest.mark.parametrize("seed", range(12))
def test_a_window_equals_that_part_of_the_whole_view(tmp_path, seed):
    random, values = np.random.default_rng(seed), noise(4, 301, 403)
    values[:, 50:120, 90:200] = 0
    across, down = 2 ** random.uniform(-2.5, 1, 2)
    place = UTM | {"transform": rasterio.Affine(across, 0, 500_000, 0, -down, 3_000_000)}
    path = raster(tmp_path / "a.tif", values, nodata=0, photometric="minisblack", **place)
    view = View(open_scene(path), Viewing(Imagery(resolution=1)), path)
    assert view.size == pytest.approx((403 * across, 301 * down), rel=0.06)
    x0, y0 = random.integers(np.divide(view.size, 3)).tolist()
    window = x0, y0, view.size[0] - x0, view.size[1] - y0
    part, whole = view.read(window), view.read((0, 0, *view.size)).window(*window)
    assert np.array_equal(part.planes, whole.planes)
    assert np.array_equal(part.valid, whole.valid)


def test_one_long_strip_is_not_taken_for_empty(tmp_path):
    path = raster(tmp_path / "a.tif", noise(1, 2500, 40), compress="lzw", blockysize=2500, nodata=0)
    assert not open_scene(path).is_empty((0, 1000, 40, 2000))
    assert not read_all(path)[0].blank


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("S2A_MSIL2A_20240131T101311_N0510.jp2", {}, "2024-01-31T10:13:11Z"),
        (
            "m_3411_20200522.tif",
            {"TIFFTAG_DATETIME": "2021:01:05 09:00:00"},
            "2020-05-22T00:00:00Z",
        ),
        ("a.tif", {"TIFFTAG_DATETIME": "2021:01:05 09:00:00"}, "2021-01-05T09:00:00Z"),
        ("20200522.tif", {"AcquisitionDateTime": "2024-01-01T01:00+02:00"}, "2023-12-31T23:00:00Z"),
        ("2020-05-22/chico_2020_24_20209999.tif", {}, None),
    ],
)
def test_a_scenes_date_comes_from_its_tags_or_name(name, tags, expected):
    assert acquired(name, tags) == expected
