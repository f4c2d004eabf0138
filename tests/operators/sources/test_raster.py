from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from foveate.operators.frame import Tiling
from foveate.operators.picture import GREY
from foveate.operators.sources import open_inputs
from foveate.operators.sources.pictures import open_scene, read_picture
from foveate.stream.protocols import InputError
from tests.operators.sources.making import (
    TILING,
    UTM,
    distance,
    noise,
    photo,
    raster,
    read_all,
    truncate,
)

RGBA = ("red", "green", "blue", "alpha")
TURNED = rasterio.Affine(0.4, 0.3, 400_000, 0.3, -0.4, 3_000_000)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.fixture
def ground():
    """A tilted footprint within its collar."""
    rows, columns = np.indices((120, 120))
    return rows + 2 * columns > 70


@pytest.mark.parametrize(
    ("dtype", "empty", "nodata"),
    [
        ("uint8", 0, 0),
        ("uint8", 255, 255),
        ("int16", -9999, -9999),
        ("float32", np.nan, np.nan),
        ("float32", np.nan, 0),
        ("float32", np.finfo("float32").min, np.finfo("float32").min),
        ("float64", np.inf, None),
    ],
)
def test_a_collar_is_masked_and_does_not_spoil_the_contrast(path, ground, dtype, empty, nodata):
    values = np.where(ground, noise(3, 120, 120), np.float64(empty)).astype(dtype)
    picture = read_picture(raster(path, values, nodata=nodata))
    assert np.array_equal(picture.valid, ground)
    assert (picture.planes[0][~ground] == GREY).all()
    assert picture.planes[0][ground].std() > 40


def test_an_internal_mask_masks(path, ground):
    assert np.array_equal(read_picture(raster(path, noise(3, 120, 120), mask=ground)).valid, ground)


def test_ground_as_bright_as_the_nodata_value_is_kept(path):
    values = noise(3, 120, 120)
    values[:, 40:52, 40:70] = values[0, 80:] = 255
    assert read_picture(raster(path, values, nodata=255)).valid is None


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_true_alpha_masks_and_infrared_tagged_as_alpha_is_data(path, ground, dtype):
    values = noise(4, 120, 120, dtype=dtype)
    values[3] *= ground
    infrared = read_picture(raster(path, values, RGBA))
    assert (len(infrared.planes), infrared.valid) == (4, None)
    values[3] = ground * np.iinfo(dtype).max
    masked = read_picture(raster(path, values, RGBA))
    assert len(masked.planes) == 3
    assert np.array_equal(masked.valid, ground)


def test_colours_go_by_their_names_and_further_bands_are_kept(path):
    values = noise(5, 20, 20)
    roles = ("blue", "green", "red", "undefined", "undefined")
    picture = read_picture(raster(path, values, roles, photometric="minisblack"))
    assert distance(picture, np.dstack(values[2::-1])) < 1
    assert np.array_equal(picture.planes[3:], values[3:])


def test_a_palette_is_expanded(path):
    colours = np.array([(200, 30, 30), (20, 90, 220)])
    indices = noise(1, 20, 20, low=0, high=2)
    palette = {index: (*colour, 255) for index, colour in enumerate(colours)}
    assert distance(read_picture(raster(path, indices, palette=palette)), colours[indices[0]]) < 1


def test_the_units_of_deep_values_do_not_matter(path):
    values = noise(3, 40, 40, high=4000, dtype="uint16")
    counts = read_picture(raster(path, values)).to_rgb()
    assert distance(read_picture(raster(path, values / 10_000 - 3)), counts) < 0.1


def test_data_between_the_sampled_patches_still_sets_the_contrast(path):
    values = np.zeros((1, 40, 4000), np.uint16)
    values[..., 100:200] = noise(1, 40, 100, low=3000, high=4000, dtype="uint16")
    assert read_picture(raster(path, values, nodata=0)).planes[0][:, 100:200].std() > 40


def test_a_rotated_transform_is_kept(path):
    (frame,) = read_all(raster(path, noise(1, 9, 9), crs=UTM["crs"], transform=TURNED))
    assert frame.place.georeference.transform == TURNED[:6]
    assert CRS.from_user_input(frame.place.georeference.crs) == UTM["crs"]


@pytest.mark.parametrize(("bend", "bent"), [(0, False), (0.01, True)])
def test_control_points_are_kept_if_no_affine_map_fits_them(path, bend, bent):
    affine = np.reshape(TURNED[:6], (2, 3))
    grid = [(column, row) for column in (0, 50, 100) for row in (0, 50, 100)]
    points = [GroundControlPoint(y, x, *(affine @ (x + bend * y * y, y, 1))) for x, y in grid]
    found = open_scene(raster(path, noise(1, 100, 100), gcps=points, crs=UTM["crs"])).georeference
    assert bool(found.control_points) == bent
    assert bent or found.transform == pytest.approx(TURNED[:6])


@pytest.mark.parametrize(("name", "world"), [("a.jpg", "a.jgw"), ("a.tif", "a.tfw")])
def test_a_world_file_locates_an_image_once_its_system_is_known(tmp_path, name, world):
    path = photo(tmp_path / name)
    (tmp_path / world).write_text("2\n0\n0\n-2\n101\n199\n")
    assert open_scene(path).georeference is None
    (tmp_path / "a.prj").write_text(CRS.from_user_input(UTM["crs"]).to_wkt())
    assert open_scene(path).georeference.transform == (2, 0, 100, 0, -2, 200)


@pytest.mark.parametrize("layout", [{}, {"tiled": True, "compress": "deflate"}])
def test_a_truncated_raster_is_refused_before_any_work(path, layout):
    truncate(raster(path, noise(3, 300, 300), **layout))
    with pytest.raises(InputError, match=r"a\.tif.*truncated"):
        open_inputs([path], TILING)


def test_a_raster_with_a_damaged_tile_never_passes_for_whole(path):
    data = bytearray(raster(path, noise(1, 300, 300), compress="lzw").read_bytes())
    data[40_000:60_000] = b"\xff" * 20_000
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_all(path.parent, tiling=TILING)


def test_an_absurd_declared_size_is_refused(path):
    blocks = {"tiled": True, "blockxsize": 16384, "blockysize": 16384, "sparse_ok": True}
    rasterio.open(path, "w", "GTiff", 10**6, 10**6, 1, dtype="uint8", **blocks, **UTM).close()
    with pytest.raises(InputError, match="over the limit"):
        open_inputs([path], TILING)


@pytest.mark.skipif(not Path("/proc/thread-self/io").exists(), reason="counts bytes through /proc")
def test_each_strip_is_read_about_once(path):
    def bytes_read():
        return int(Path("/proc/thread-self/io").read_text().split()[1])

    source = open_inputs([raster(path, noise(3, 400, 2000), compress="lzw")], Tiling(128, 32, 8))
    before = bytes_read()
    assert len([frame for part in source.parts(0) for frame in part.read(0)]) == 64
    assert bytes_read() - before < 1.5 * path.stat().st_size


@pytest.mark.parametrize(
    ("name", "hidden"),
    [
        ("OSBS_029.tif", 0),
        ("aerial_internal_mask.tif", 0.031),
        ("float32_nan.tif", 0.511),
        ("landsat_nodata_collar.tif", 0.325),
        ("spacenet_uint16.tif", 0),
    ],
)
def test_real_rasters_hide_what_they_should(data, name, hidden):
    valid = read_picture(data / "rasters" / name).valid
    assert (0 if valid is None else 1 - valid.mean()) == pytest.approx(hidden, abs=0.001)
