"""Rasters, read window by window through GDAL."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError

from foveate.operators.frame import Georeference
from foveate.operators.imagery import AS_STORED, Imagery, Viewing
from foveate.operators.picture import COLOUR_PLANES, Bytes, Picture, Window
from foveate.operators.sources.acquisition import acquired
from foveate.operators.sources.bands import COLOURS, band_name, choose_bands
from foveate.operators.sources.georeference import describe_georeference, locate, open_dataset
from foveate.operators.sources.radiometry import WHITE, Stretch, is_transparency
from foveate.operators.sources.remote import GDAL_OPTIONS
from foveate.operators.sources.scene import Facts, require_fits_memory
from foveate.operators.urls import without_secrets
from foveate.stream.protocols import InputError

MAX_PIXELS = 100_000_000_000
MAX_BANDS = 64
MIN_CACHE_BYTES = 16 << 20
MAX_CACHE_BYTES = 2 << 30
SAMPLE_PATCHES = 16
"""Along each side of the scene."""
SAMPLE_SIDE = 64
WHITE_GAP = 25
"""Where white means no data, a white area counts as ground unless a square this wide fits in it."""


class Raster:
    """A `Scene` that keeps its dataset open, and with it GDAL's cache of decoded blocks."""

    def __init__(
        self,
        path: Path | str,
        driver: str,
        viewing: Viewing = AS_STORED,
        address: str | None = None,
    ) -> None:
        """`address` is GDAL's, for what is not a local file. `path` is then only its name."""
        self.path, self._viewing, self._address = path, viewing, address
        with self._reading():
            self._dataset = dataset = open_dataset(path, driver, address)
        self.size: tuple[int, int] = (dataset.width, dataset.height)
        if not 0 < dataset.count <= MAX_BANDS:
            raise InputError(f"{path}: has {dataset.count} bands; 1 to {MAX_BANDS} can be read")
        if dataset.width * dataset.height > MAX_PIXELS:
            raise InputError(
                f"{path}: {dataset.width} x {dataset.height} pixels is over the limit of "
                f"{MAX_PIXELS:,}"
            )
        if len(set(dataset.dtypes)) > 1 or dataset.dtypes[0].startswith("complex"):
            raise InputError(f"{path}: bands must hold real numbers of one type")
        require_fits_memory(path, *dataset.block_shapes[0][::-1])
        if driver == "GTiff" and not address and self._last_block_end() > Path(path).stat().st_size:
            raise InputError(f"{path}: the file is truncated")
        self._full = dataset
        """Overviews know nothing of names, scales and places."""

    @cached_property
    def georeference(self) -> Georeference | None:
        return locate(self._full, None if self._address else Path(self.path))

    @property
    def planes(self) -> int:
        with self._reading():
            return len(self._bands) if self._palette is None else COLOUR_PLANES

    @cached_property
    def acquired(self) -> str | None:
        with self._reading():
            return acquired(str(self.path), self._full.tags(ns="IMAGERY") | self._full.tags())

    def read(self, window: Window) -> Picture:
        x0, y0, x1, y1 = window
        require_fits_memory(self.path, x1 - x0, y1 - y0)
        self._size_cache(x1 - x0, y1 - y0)
        with self._reading():
            values, valid = self._read_masked(window)
            pixels = self._to_bytes(values)
        return Picture.from_array(pixels, None if valid.all() else valid)

    def is_empty(self, window: Window) -> bool:
        """Whether a sparse TIFF left out every block there."""
        dataset = self._dataset
        height, width = dataset.block_shapes[0]
        # GDAL cuts a long strip into blocks that have no offsets of their own. And asking a server
        # for the offsets would hold the GIL, and with it every other thread.
        if dataset.driver != "GTiff" or width == dataset.width or self._address:
            return False
        x0, y0, x1, y1 = window
        blocks = product(range(x0 // width, -(-x1 // width)), range(y0 // height, -(-y1 // height)))
        with self._reading():
            return not any(
                dataset.get_tag_item(f"BLOCK_OFFSET_{x}_{y}", "TIFF", band)
                for x, y in blocks
                for band in dataset.indexes
            )

    def overview(self, coarsest: float) -> tuple["Raster", tuple[float, float]]:
        with self._reading():
            usable = (
                sum(factor <= coarsest for factor in self._full.overviews(1))
                if coarsest >= 2
                else 0
            )
            if not usable or self._palette is not None:
                return self, (1, 1)
            smaller, driver = copy(self), self._full.driver
            dataset = open_dataset(self.path, driver, self._address, overview_level=usable - 1)
        smaller._dataset, smaller.size = dataset, (dataset.width, dataset.height)
        return smaller, (self.size[0] / dataset.width, self.size[1] / dataset.height)

    def imagery(self) -> Imagery:
        """The bands and values that a model learns from this scene."""
        with self._reading():
            bands, stretched = self._bands, self._is_deep and self._palette is None
            return Imagery(
                bands=COLOURS
                if self._palette is not None
                else tuple(self._names[b] for b in bands),
                picked=tuple(band + 1 for band in bands) if self._viewing.bands else (),
                stored=self._full.count,
                ranges=tuple(map(tuple, self._stretch.ranges.tolist())) if stretched else (),
            )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with rasterio.Env(**(GDAL_OPTIONS if self._address else {})):
                yield
        except RasterioError as error:
            cause = without_secrets(error.__cause__ or error)
            fault = "cannot be read" if self._address else "damaged or truncated"
            raise InputError(f"{self.path}: {fault} ({cause})") from None

    def describe(self) -> Facts:
        dataset = self._dataset
        return {
            "kind": "raster",
            "format": dataset.driver,
            "width": dataset.width,
            "height": dataset.height,
            "bands": dataset.count,
            "type": dataset.dtypes[0],
            "nodata": "none" if dataset.nodata is None else f"{dataset.nodata:g}",
            "band names": ", ".join(name or "unnamed" for name in self._names),
            "acquired": self.acquired or "unknown",
            **describe_georeference(self.georeference, self.size),
        }

    def _last_block_end(self) -> int:
        dataset = self._dataset
        height, width = dataset.block_shapes[0]
        block = f"{(dataset.width - 1) // width}_{(dataset.height - 1) // height}"
        return sum(
            int(dataset.get_tag_item(f"BLOCK_{item}_{block}", "TIFF", dataset.count) or 0)
            for item in ("OFFSET", "SIZE")
        )

    def _size_cache(self, columns: int, rows: int) -> None:
        """Hold the blocks that a tile shares with the next. If they are strips, that is all."""
        dataset = self._dataset
        block_height, block_width = dataset.block_shapes[0]
        rows += 2 * (block_height + WHITE_GAP)
        if dataset.driver != "VRT":  # Whose own blocks say nothing of those behind it.
            columns = min(2 * (columns + block_width), dataset.width)
        else:
            columns = dataset.width
        bytes_per_pixel = dataset.count * np.dtype(dataset.dtypes[0]).itemsize + 1  # and a mask
        wanted = MIN_CACHE_BYTES + rows * columns * bytes_per_pixel
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", min(wanted, MAX_CACHE_BYTES))

    def _read_stored(self, window: Window) -> NDArray[Any]:
        x0, y0, x1, y1 = window
        values: NDArray[Any] = self._dataset.read(window=((y0, y1), (x0, x1)))
        return values

    def _read_masked(self, window: Window) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The data bands (bands, height, width), and where they hold data."""
        dataset = self._dataset
        x0, y0, x1, y1 = window
        stored = self._read_stored(window)
        values, valid = self._split(stored)
        if self._white_is_nodata and not valid.all():
            valid = ~self._white_gaps(window)
        if self._alpha is not None:
            valid &= stored[self._alpha] > 0
        if dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            valid &= dataset.read_masks(1, window=((y0, y1), (x0, x1))) > 0
        return values, valid

    def _split(self, stored: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The data bands, and where they are finite and not all equal to the nodata value."""
        values = stored if self._bands == list(range(len(stored))) else stored[self._bands]
        valid = np.ones(values.shape[1:], bool)
        if self._dataset.nodata is not None:
            valid &= (values != self._dataset.nodata).any(axis=0)
        if values.dtype.kind == "f":
            valid &= np.isfinite(values).all(axis=0)
        return values, valid

    def _white_gaps(self, window: Window) -> NDArray[np.bool_]:
        """White that is too wide to be glare. All beyond the scene's edge counts as white."""
        reach = WHITE_GAP - 1
        wanted = np.add(window, (-reach, -reach, reach, reach))
        inside = np.clip(wanted, 0, self.size * 2)
        left, top, right, bottom = np.abs(wanted - inside)
        _, valid = self._split(self._read_stored(tuple(inside.tolist())))
        white = np.pad(~valid, ((top, bottom), (left, right)), constant_values=True)
        square = np.ones((WHITE_GAP, WHITE_GAP), np.uint8)
        gaps = cv2.morphologyEx(white.view(np.uint8), cv2.MORPH_OPEN, square)
        return gaps[reach:-reach, reach:-reach].astype(bool)

    def _to_bytes(self, values: NDArray[Any]) -> Bytes:
        """(height, width, bands)."""
        if self._palette is not None:
            return np.asarray(self._palette.take(values[0], axis=0, mode="clip"))
        if self._is_deep or (self._viewing.imagery and self._viewing.imagery.ranges):
            values = self._stretch(self._measured(values))
        return np.moveaxis(values, 0, 2)

    @property
    def _white_is_nodata(self) -> bool:
        dataset = self._dataset
        return dataset.nodata == WHITE and dataset.dtypes[0] == "uint8" and self._palette is None

    @cached_property
    def _palette(self) -> Bytes | None:
        if self._dataset.colorinterp[0] != ColorInterp.palette:
            return None
        colours = self._dataset.colormap(1)
        return np.array([colours[index][:COLOUR_PLANES] for index in sorted(colours)], np.uint8)

    @cached_property
    def _alpha(self) -> int | None:
        roles = self._full.colorinterp
        if ColorInterp.alpha not in roles[1:]:
            return None
        band: int = roles.index(ColorInterp.alpha, 1)
        named = self._names[band] or str(band + 1) in self._viewing.bands
        return band if not named and is_transparency(self._sample[band]) else None

    @cached_property
    def _names(self) -> list[str]:
        """A band's description goes before its colour role, which writers set by default."""
        described = [band_name(text) for text in self._full.descriptions]
        roles = [band_name(role.name) for role in self._full.colorinterp]
        return described if any(described) else roles

    @cached_property
    def _bands(self) -> list[int]:
        return choose_bands(self.path, self._names, self._alpha, self._viewing)

    @property
    def _is_deep(self) -> bool:
        """Whether the values are measurements rather than a picture ready to show."""
        scaled = set(self._full.scales) != {1} or set(self._full.offsets) != {0}
        return scaled or self._full.dtypes[0] != "uint8"

    def _measured(self, values: NDArray[Any]) -> NDArray[Any]:
        """With the scale and offset tags applied to (bands, ...)."""
        tags = np.array([self._full.scales, self._full.offsets], np.float32)[:, self._bands]
        scales, offsets = tags.reshape(2, -1, *[1] * (values.ndim - 1))
        return values if (scales == 1).all() and not offsets.any() else values * scales + offsets

    @cached_property
    def _stretch(self) -> Stretch:
        values = self._real_values(self._sample)
        if np.all(values == values[:, :1]):  # The patches missed whatever the scene holds.
            shape = [min(side, SAMPLE_PATCHES * SAMPLE_SIDE) for side in self._dataset.shape]
            values = self._real_values(self._dataset.read(out_shape=tuple(shape)))
        return Stretch.towards(self._viewing.imagery, self._measured(values), self._is_deep)

    def _real_values(self, stored: NDArray[Any]) -> NDArray[Any]:
        """(bands, pixels), of the pixels that hold data in every band."""
        values, valid = self._split(stored)
        valid &= (values != self._dataset.nodata).all(axis=0)
        if self._alpha is not None:
            valid &= stored[self._alpha] > 0
        return values[:, valid]

    @cached_property
    def _sample(self) -> NDArray[Any]:
        """(bands, height, width): patches from all over the scene, which cost few blocks."""
        columns, rows = (_spread(side) for side in self.size)
        return np.block(
            [[self._read_stored((x0, y0, x1, y1)) for x0, x1 in columns] for y0, y1 in rows]
        )


def _spread(length: int) -> list[tuple[int, int]]:
    if length <= SAMPLE_PATCHES * SAMPLE_SIDE:
        return [(0, length)]
    starts = np.linspace(0, length - SAMPLE_SIDE, SAMPLE_PATCHES, dtype=int).tolist()
    return [(start, start + SAMPLE_SIDE) for start in starts]
