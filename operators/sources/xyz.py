"""A web map's tiles over an area, as one scene, so that objects across their edges are found."""

import io
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from foveate.operators.frame import Georeference
from foveate.operators.geography import EQUATOR_RADIUS, HALF_TURN
from foveate.operators.imagery import Viewing
from foveate.operators.picture import COLOUR_PLANES, Bytes, Picture, Window
from foveate.operators.sources.feed import Offer
from foveate.operators.sources.listing import File
from foveate.operators.sources.remote import fetch
from foveate.operators.sources.scene import Facts
from foveate.operators.urls import redact
from foveate.stream.protocols import InputError

WORLD = 2 * np.pi * EQUATOR_RADIUS
"""The side of the Web Mercator square."""
FURTHEST_LATITUDE = 85.0511
MAX_TILES = 1_000_000
LARGEST_SIDE = 1024
PROBES = 64
"""Tiles asked for, across the area, before it is taken to have none."""
CACHED_TILES = 512
CONNECTIONS = 4


@dataclass(frozen=True)
class TileService:
    """A `Supplier` of one scene, and the `Remote` that opens it."""

    template: str = field(repr=False)
    """A URL with {z}, {x} and {y}, or {-y} for rows that count from the south."""
    zoom: int
    bounds: tuple[float, float, float, float]
    acquired: date | None = None

    def __post_init__(self) -> None:
        if not all(re.search(mark, self.template) for mark in ("{z}", "{x}", "{-?y}")):
            raise InputError("the address of XYZ tiles needs {z}, {x} and {y} in it")
        west, south, east, north = self.bounds
        if not (south < north and west != east and max(abs(west), abs(east)) <= HALF_TURN):
            raise InputError(f"{self.name}: an area is west, south, east and north, in degrees")
        if (count := np.prod(np.diff(self.corners().reshape(2, 2), axis=0))) > MAX_TILES:
            raise InputError(
                f"{self.name}: the area has {count:,.0f} tiles; the limit is {MAX_TILES:,}"
            )

    @property
    def name(self) -> str:
        area = ",".join(f"{edge:.6f}" for edge in self.bounds)
        return f"{redact(self.template)} {self.zoom} {area} {self.acquired or ''}".strip()

    def corners(self) -> np.ndarray:
        """Left, top, right and bottom, in tiles. Across the date line the columns run on."""
        west, south, east, north = self.bounds
        x = np.array([west, east + 2 * HALF_TURN * (east < west)]) / (2 * HALF_TURN) + 0.5
        latitudes = np.radians(np.clip([north, south], -FURTHEST_LATITUDE, FURTHEST_LATITUDE))
        y = 0.5 - np.arcsinh(np.tan(latitudes)) / (2 * np.pi)
        return np.asarray(np.column_stack([x, y]).ravel() * 2.0**self.zoom)

    def offers(self) -> list[Offer]:
        taken = f"{self.acquired}T00:00:00Z" if self.acquired else None
        return [Offer(File(Path("tiles"), (0, 0), remote=self, acquired=taken), revision="")]

    def open(self, viewing: Viewing) -> "Mosaic":
        if viewing.bands:
            raise InputError(f"{self.name}: XYZ tiles are pictures, with no bands to choose")
        return Mosaic(self)

    def renewed(self) -> "TileService":
        return self

    def tile(self, x: int, y: int) -> Bytes | None:
        """(side, side, 4) RGBA, or None where the service has none."""
        count, url = 2**self.zoom, self.template
        for mark, value in {"z": self.zoom, "x": x % count, "y": y, "-y": count - 1 - y}.items():
            url = url.replace(f"{{{mark}}}", str(value))
        name = f"{redact(self.template)}: tile {self.zoom}/{x % count}/{y}"
        if (content := fetch(url, name)) is None:
            return None
        try:
            with Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "WEBP")) as image:
                if not image.width == image.height <= LARGEST_SIDE:
                    raise InputError(f"{name}: is {image.width} x {image.height} pixels")
                return np.asarray(image.convert("RGBA"))
        except (OSError, SyntaxError, ValueError):
            raise InputError(f"{name}: is not a picture") from None


class Mosaic:
    """A `Scene` in Web Mercator."""

    planes = COLOUR_PLANES
    acquired = None

    def __init__(self, service: TileService) -> None:
        self._service, self._tile = service, lru_cache(CACHED_TILES)(service.tile)
        corners = service.corners()
        self._side = side = self._find_side(corners)
        self._origin = np.floor(corners[:2] * side).astype(int)
        width, height = (np.ceil(corners[2:] * side).astype(int) - self._origin).tolist()
        self.size: tuple[int, int] = (width, height)
        pixel = WORLD / (side * 2**service.zoom)
        left, top = (self._origin * pixel - WORLD / 2).tolist()
        self.georeference = Georeference((pixel, 0, left, 0, -pixel, -top), "EPSG:3857")

    def read(self, window: Window) -> Picture:
        x0, y0, x1, y1 = (np.tile(self._origin, 2) + window).tolist()
        side = self._side
        columns, rows = range(x0 // side, -(-x1 // side)), range(y0 // side, -(-y1 // side))
        canvas = np.zeros((len(rows), side, len(columns), side, 4), np.uint8)
        places = list(product(columns, rows))
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            for (x, y), tile in zip(
                places, threads.map(lambda at: self._tile(*at), places), strict=True
            ):
                if tile is not None and len(tile) != side:
                    raise InputError(f"{self._service.name}: its tiles differ in size")
                canvas[y - rows[0], :, x - columns[0]] = 0 if tile is None else tile
        pixels = canvas.reshape(len(rows) * side, -1, 4)[y0 % side :, x0 % side :]
        pixels = pixels[: y1 - y0, : x1 - x0]
        valid = pixels[..., 3] > 0
        return Picture.from_array(pixels[..., :3], None if valid.all() else valid)

    def is_empty(self, window: Window) -> bool:
        return False

    def overview(self, coarsest: float) -> tuple["Mosaic", tuple[float, float]]:
        return self, (1, 1)

    def describe(self) -> Facts:
        return {"kind": "XYZ tiles", "width": self.size[0], "height": self.size[1]}

    def _find_side(self, corners: np.ndarray) -> int:
        shares = np.vstack([(0.5, 0.5), np.random.default_rng(0).random((PROBES, 2))])
        for x, y in (corners[:2] + shares * (corners[2:] - corners[:2])).astype(int).tolist():
            if (tile := self._tile(x, y)) is not None:
                return len(tile)
        raise InputError(f"{self._service.name}: has no tiles there at this zoom")
