import numpy as np
import pytest

from foveate.operators.frame import Tiling
from foveate.operators.sources.pictures import read_picture
from foveate.operators.sources.tiles import count_tiles, cut
from tests.operators.sources.making import TILING, noise, photo, raster, read_all


@pytest.mark.parametrize("seed", range(40))
def test_cores_cover_the_scene_once_with_context_on_the_grid(seed):
    width, height, core, halo, grid = np.random.default_rng(seed).integers(
        1, (300, 300, 90, 30, 17)
    )
    size, tiling = (width, height), Tiling(core, halo, grid)
    tiles = list(cut(size, tiling))
    covered = np.zeros((height, width), int)
    for window, (x0, y0, x1, y1) in tiles:
        covered[y0:y1, x0:x1] += 1
        context = np.clip([x0 - halo, y0 - halo, x1 + halo, y1 + halo], 0, size * 2)
        assert (window[:2] <= context[:2]).all()
        assert (window[2:] >= context[2:]).all()
        assert ((np.mod(window, grid) == 0) | np.equal(window, size * 2)).all()
    assert (covered == 1).all()
    assert tiles == sorted(tiles, key=lambda tile: (tile[1][1], tile[1][0]))
    assert len(tiles) == count_tiles(size, tiling)


def uneven_light(home):
    values = noise(3, 150, 1100, dtype="float32") * np.linspace(1, 90, 1100, dtype="float32")
    values[:, 60:70, 60:70] = np.nan
    return raster(home / "a.tif", values)


def white_patches(home):
    values, random = noise(3, 150, 200), np.random.default_rng(1)
    for x, y, width, height in random.integers(0, (200, 150, 45, 45), (30, 4)):
        values[:, y : y + height, x : x + width] = 255
    return raster(home / "a.tif", values, nodata=255, tiled=True, blockxsize=32, blockysize=32)


def large_photo(home):
    return photo(home / "a.jpg", noise(150, 200, 3))


@pytest.mark.parametrize("make", [uneven_light, white_patches, large_photo])
def test_a_tile_equals_its_window_of_the_whole_scene(tmp_path, make):
    path = make(tmp_path)
    whole, frames = read_picture(path), read_all(path, tiling=TILING)

    def layers(picture):
        valid = np.ones(picture.size[::-1]) if picture.valid is None else picture.valid
        return np.stack([*picture.planes, valid])

    assert len(frames) > 4
    for frame in frames:
        (x, y), (width, height) = frame.place.origin, frame.picture.size
        assert np.array_equal(
            layers(frame.picture), layers(whole)[:, y : y + height, x : x + width]
        )


def test_empty_tiles_are_blank(tmp_path):
    values = np.zeros((1, 200, 200), np.uint8)
    values[:, :10, :10] = 90
    frames = read_all(raster(tmp_path / "a.tif", values, nodata=0), tiling=TILING)
    assert [frame.place.core for frame in frames if not frame.blank] == [(0, 0, 64, 64)]
