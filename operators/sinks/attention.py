"""Attention maps: a PNG for a frame, and a cloud-optimised GeoTIFF for a map or a large scene."""

import io
import os
import warnings
from math import ceil, inf
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from foveate.operators.atomic import sync
from foveate.operators.frame import Attention, Place, Result
from foveate.operators.sinks.folders import Folder
from foveate.stream.protocols import InputError, State

ROWS_AT_ONCE = 256
UNSEEN = 0
"""A GeoTIFF's value where nothing was looked at. Any heat there is at least 1."""


class AttentionMaps(Folder):
    """A scene that comes in pieces is gathered on disk, in a hidden file of bare rows."""

    suffix = ".png"
    pattern = r"\.(png|tif)"

    _cells: list[float] | None
    """The open scene's pixels to a value, across and down, once some heat has come."""

    def open(self, state: State) -> None:
        serial, self._cells = state or (None, None)
        super().open(serial)
        self._committed = self._serial

    def write(self, result: Result) -> None:
        if result.opens:
            self._cells = None
        super().write(result)

    def commit(self) -> State:
        if (rows := self._rows(self._serial)).exists():
            sync(rows)
        # The ledger may yet go back to the commit before this one.
        self._remove_rows(before=self._committed)
        self._committed = self._serial
        return [super().commit(), self._cells]

    def finish(self) -> None:
        self._remove_rows(before=inf)
        super().finish()

    def discard(self) -> None:
        self.finish()

    def _save(self, result: Result) -> None:
        attention, place = result.attention, result.place
        if result.opens and result.closes and place.georeference is None:
            if attention is not None and attention.heat.size:
                self._put(result, "attention.png", _png(attention))
            return
        if attention is not None:
            self._add(attention, place)
        if result.closes and self._cells is not None:
            _write_cog(self._rows(self._serial), self._draft, self._cells, place)
            self._place(result, "attention.tif")

    def _add(self, attention: Attention, place: Place) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC * (self._cells is None)
        self._cells = [attention.cell, attention.cell * attention.aspect]
        width, height = _map_size(place, self._cells)
        left, top = attention.origin
        descriptor = os.open(self._rows(self._serial), flags, 0o666)
        try:
            os.ftruncate(descriptor, width * height)
            heat = np.maximum(attention.heat[: height - top, : width - left], UNSEEN + 1)
            for number, row in enumerate(heat, top):
                os.pwrite(descriptor, row.tobytes(), number * width + left)
        finally:
            os.close(descriptor)

    def _rows(self, serial: int) -> Path:
        return self._folder / f".attention-{serial}"

    def _remove_rows(self, before: float) -> None:
        for path in self._folder.glob(".attention-[0-9]*"):
            if int(path.name.rpartition("-")[2]) < before:
                path.unlink()


def _png(attention: Attention) -> bytes:
    """Its `cell` text is the scene's pixels to one of its own."""
    notes, content = PngImagePlugin.PngInfo(), io.BytesIO()
    notes.add_text("cell", str(attention.cell))
    Image.fromarray(attention.heat).save(content, "PNG", pnginfo=notes)
    return content.getvalue()


def _map_size(place: Place, cells: list[float]) -> tuple[int, int]:
    return ceil(place.scene_size[0] / cells[0]), ceil(place.scene_size[1] / cells[1])


def _write_cog(rows: Path, output: Path, cells: list[float], place: Place) -> None:
    import rasterio
    import rasterio.shutil
    from rasterio._err import CPLE_BaseError
    from rasterio.errors import NotGeoreferencedWarning, RasterioError

    width, height = _map_size(place, cells)
    plain = output.with_suffix(".plain")
    profile = {"dtype": "uint8", "nodata": UNSEEN, "tiled": True, **_located(place, cells)}
    try:
        with warnings.catch_warnings(), rows.open("rb") as file:
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            with rasterio.open(plain, "w", "GTiff", width, height, 1, **profile) as dataset:
                for top in range(0, height, ROWS_AT_ONCE):
                    band = np.frombuffer(file.read(ROWS_AT_ONCE * width), np.uint8)
                    window = (top, top + len(band) // width), (0, width)
                    dataset.write(band.reshape(-1, width), 1, window=window)
            rasterio.shutil.copy(plain, output, "COG", compress="deflate", resampling="average")
    except (RasterioError, CPLE_BaseError) as error:
        raise InputError(f"{output.parent}: cannot be written ({error})") from error
    finally:
        plain.unlink(missing_ok=True)


def _located(place: Place, cells: list[float]) -> dict[str, object]:
    from rasterio import Affine
    from rasterio.control import GroundControlPoint

    located, (across, down) = place.georeference, cells
    if located is None:
        return {}
    if points := located.control_points:
        gcps = [GroundControlPoint(row / down, col / across, x, y) for col, row, x, y in points]
        return {"crs": located.crs, "gcps": gcps}
    a, b, c, d, e, f = located.transform
    return {
        "crs": located.crs,
        "transform": Affine(a * across, b * down, c, d * across, e * down, f),
    }
