"""Small inputs for tests to read."""

import warnings
from fractions import Fraction

import av
import cv2
import numpy as np
import rasterio
from PIL import Image
from rasterio.errors import NotGeoreferencedWarning

from foveate.operators.frame import Tiling
from foveate.operators.sources import open_inputs
from foveate.stream.protocols import Unreadable

TILING = Tiling(core=64, halo=16, grid=8)
UNCUT = Tiling(core=4096, halo=0, grid=1)
UTM = {"crs": "EPSG:32617", "transform": rasterio.Affine(0.5, 0, 400_000, 0, -0.5, 3_000_000)}


def noise(*shape, low=1, high=255, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def landscape(width=64, height=48, seed=0):
    """Smooth colours, which survive chroma subsampling."""
    return cv2.resize(noise(3, 3, 3, low=30, high=225, seed=seed), (width, height))


def photo(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(landscape() if pixels is None else pixels).save(path, **options)
    return path


def raster(path, bands, roles=None, mask=None, palette=None, driver="GTiff", **profile):
    count, height, width = bands.shape
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        with rasterio.open(
            path, "w", driver, width, height, count, dtype=bands.dtype, **profile
        ) as dataset:
            if roles:
                dataset.colorinterp = [rasterio.enums.ColorInterp[role] for role in roles]
            if palette:
                dataset.write_colormap(1, palette)
            dataset.write(bands)
            if mask is not None:
                dataset.write_mask(mask)
    return path


def video(
    path,
    pictures=None,
    codec="libx264",
    layout="yuv420p",
    matrix=5,
    full_range=False,
    milliseconds=None,
    turn=None,
    **container_options,
):
    """Ten frames a second, unless each frame's time is given. `matrix` is an H.273 code."""
    pictures = pictures or [landscape(seed=seed) for seed in range(12)]
    levels = 2 if full_range else 1
    with av.open(str(path), "w", container_options=container_options) as container:
        options = {"crf": "8", "g": "6", "threads": "1"} if codec == "libx264" else {}
        stream = container.add_stream(codec, 10, options)
        context = stream.codec_context
        context.height, context.width = pictures[0].shape[:2]
        context.pix_fmt, context.colorspace, context.color_range = layout, matrix, levels
        context.time_base = tick = Fraction(1, 1000 if milliseconds else 10)
        if turn:
            stream.set_display_rotation(*turn)
        for number, rgb in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame = frame.reformat(format=layout, dst_colorspace=matrix, dst_color_range=levels)
            frame.pts, frame.time_base = milliseconds[number] if milliseconds else number, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def truncate(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path


def read_all(*inputs, tiling=UNCUT):
    return [item for part in open_inputs(inputs, tiling).parts(0) for item in part.read(0)]


def content(item):
    """A value that is equal for equal items."""
    if isinstance(item, Unreadable):
        return item
    picture = item.picture
    valid = None if picture.valid is None else picture.valid.tobytes()
    return item.place, [plane.tobytes() for plane in picture.planes], valid


def distance(picture, rgb):
    return np.abs(picture.to_rgb().astype(int) - rgb).mean()
