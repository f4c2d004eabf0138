import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from foveate.operators.sources.pictures import picture_size, read_frames, read_picture
from foveate.stream.protocols import InputError
from tests.operators.sources.making import (
    distance,
    landscape,
    noise,
    photo,
    raster,
    read_all,
    video,
)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    path = photo(tmp_path / name, exif=exif)
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    assert picture_size(path) == upright.size
    assert distance(read_picture(path), np.asarray(upright)) < 1


@pytest.mark.parametrize(("mode", "name"), [("P", "a.png"), ("CMYK", "a.jpg"), ("RGBA", "a.png")])
def test_other_colour_modes_give_the_same_picture(tmp_path, mode, name):
    Image.fromarray(landscape()).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    picture = read_picture(tmp_path / name)
    assert (len(picture.planes), picture.valid) == (3, None)
    assert distance(picture, landscape()) < 4


@pytest.mark.parametrize("bands", [2, 4])
def test_transparency_masks(tmp_path, bands):
    pixels = noise(20, 30, bands)
    pixels[:5, :, -1] = 0
    picture = read_picture(photo(tmp_path / "a.png", pixels))
    assert len(picture.planes) == bands - 1
    assert np.array_equal(picture.valid, pixels[..., -1] > 0)


@pytest.mark.parametrize("bands", [1, 3])
def test_a_16_bit_png_is_stretched_like_a_raster(tmp_path, bands):
    values = noise(bands, 40, 40, low=7000, high=7200, dtype="uint16")
    png = read_picture(raster(tmp_path / "a.png", values, driver="PNG"))
    assert np.array_equal(png.planes, read_picture(raster(tmp_path / "a.tif", values)).planes)
    assert png.planes[0].std() > 40


def test_an_absurd_declared_size_is_refused_from_the_header(tmp_path):
    data = bytearray(photo(tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 90_000, 90_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="over the limit"):
        picture_size(tmp_path / "a.png")


def test_chosen_frames_are_those_that_detection_sees(tmp_path):
    path = video(tmp_path / "a.mp4")
    frames, numbers = read_all(path), [0, 4, 4, 11]
    for number, picture in zip(numbers, read_frames(path, numbers), strict=True):
        assert np.array_equal(picture.to_rgb(), frames[number].picture.to_rgb())
    with pytest.raises(InputError, match="has 12 frames"):
        list(read_frames(path, [40]))
    with pytest.raises(ValueError, match="must rise"):
        list(read_frames(path, [3, 2]))
