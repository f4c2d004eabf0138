"""Plain images, which are decoded whole."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from foveate.operators.frame import Georeference
from foveate.operators.picture import COLOUR_PLANES, Picture, Window
from foveate.operators.sources.acquisition import acquired
from foveate.operators.sources.scene import Facts, require_fits_memory
from foveate.stream.protocols import InputError

# Pillow's own limit would refuse large aerial photographs; `require_fits_memory` stands in for it.
Image.MAX_IMAGE_PIXELS = None

_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP", "AVIF")
_GDAL_DRIVERS = {"JPEG": "JPEG", "MPO": "JPEG", "PNG": "PNG", "BMP": "BMP", "PPM": "PNM"}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_GREY_MODES = ("1", "L", "LA")
_SIDEWAYS = (5, 6, 7, 8)


class Photo:
    """A `Scene` that is decoded at its first read, and turned as its EXIF orientation says."""

    def __init__(self, path: Path | str, content: bytes | None = None) -> None:
        """Given the `content`, `path` is only a name."""
        self.path, self._content = path, content
        with self._open() as image:
            require_fits_memory(path, *image.size)
            # The PNG reader's own `getexif` would decode every pixel, to look behind them.
            self._orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            self._format, self._mode = str(image.format), image.mode
            self.size = image.size[::-1] if self._orientation in _SIDEWAYS else image.size
            self.deep = image.mode.startswith(("I", "F")) or (
                image.format == "PNG" and ";16" in str(image.tile[0].args)
            )
            """Whether samples have more than 8 bits, and so need reading as a raster."""

    @property
    def driver(self) -> str:
        """GDAL's name for the format."""
        return _GDAL_DRIVERS.get(self._format, self._format)

    @cached_property
    def georeference(self) -> Georeference | None:
        sidecars = Path(self.path).with_suffix(".prj"), Path(f"{self.path}.aux.xml")
        if self._orientation in _UPRIGHT or not any(path.is_file() for path in sidecars):
            return None
        from foveate.operators.sources.georeference import locate, open_dataset

        with open_dataset(self.path, self.driver) as dataset:
            return locate(dataset, Path(self.path))

    @property
    def planes(self) -> int:
        return 1 if self._mode in _GREY_MODES else COLOUR_PLANES

    @property
    def acquired(self) -> str | None:
        return acquired(Path(self.path).name, {}) if self.georeference else None

    def is_empty(self, window: Window) -> bool:
        return False

    def overview(self, coarsest: float) -> tuple["Photo", tuple[float, float]]:
        return self, (1, 1)

    def read(self, window: Window) -> Picture:
        whole = window == (0, 0, *self.size)
        image = self._upright if whole else self._upright.crop(window)
        mode = "L" if image.mode in _GREY_MODES else "RGB"
        if not image.has_transparency_data:
            return Picture.from_array(np.asarray(image.convert(mode)))
        pixels = np.asarray(image.convert(f"{mode}A"))
        valid = pixels[..., -1] > 0
        return Picture.from_array(pixels[..., :-1], None if valid.all() else valid)

    def describe(self) -> Facts:
        from foveate.operators.sources.georeference import describe_georeference

        return {
            "kind": "image",
            "format": self._format,
            "width": self.size[0],
            "height": self.size[1],
            "bands": Image.getmodebands(self._mode),
            "type": "uint8",
            **describe_georeference(self.georeference, self.size),
        }

    @cached_property
    def _upright(self) -> Image.Image:
        with self._open() as image:
            image.load()
        turn = _UPRIGHT.get(self._orientation)
        return image if turn is None else image.transpose(turn)

    @contextmanager
    def _open(self) -> Iterator[ImageFile.ImageFile]:
        try:
            with Image.open(
                io.BytesIO(self._content) if self._content else self.path, formats=_FORMATS
            ) as image:
                yield image
        except UnidentifiedImageError as error:
            raise InputError(f"{self.path}: not an image, or its header is damaged") from error
        except (OSError, SyntaxError, ValueError, IndexError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{self.path}: cannot be read ({cause})") from error
