"""Pixels, in the one form that every source gives and the retina takes."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Window: TypeAlias = tuple[int, int, int, int]
"""(x0, y0, x1, y1) in a scene's pixels."""

GREY = 128
"""Neutral chroma, and the value of every pixel that is masked or outside the picture."""

COLOUR_PLANES = 3
ROWS_AT_ONCE = 32
"""Few enough to be converted in cache."""


@dataclass(frozen=True)
class Picture:
    """8-bit planes: luma alone, or luma, Cb and Cr, followed by any further bands.

    Video keeps the planes that its decoder made, so a plane may be subsampled, and `to_standard`
    may say how its values become the full-range BT.601 that models are trained on.
    """

    planes: tuple[Bytes, ...]
    halved_chroma: bool = False
    """Whether Cb and Cr have half the width and height of luma, rounded up (4:2:0)."""
    to_standard: NDArray[np.float32] | None = None
    """(3, 4): the affine map from stored (Y, Cb, Cr, 1) to standard values, if they differ."""
    valid: NDArray[np.bool_] | None = None
    """(height, width): false where there is no data. Those pixels hold `GREY`."""

    @classmethod
    def from_array(cls, pixels: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> Self:
        """Convert uint8 (height, width) grey or (height, width, bands), red, green, blue first."""
        bands = np.atleast_3d(pixels)
        if bands.dtype != np.uint8 or bands.ndim != 3 or bands.size == 0:
            raise ValueError(
                f"a picture is uint8 (height, width[, bands]), not {pixels.dtype} {pixels.shape}"
            )
        planes = np.empty((bands.shape[2], *bands.shape[:2]), np.uint8)
        coloured = COLOUR_PLANES * (len(planes) >= COLOUR_PLANES)
        planes[coloured:] = np.moveaxis(bands[..., coloured:], 2, 0)
        for top in range(0, len(bands) if coloured else 0, ROWS_AT_ONCE):
            rgb = bands[top : top + ROWS_AT_ONCE, :, :coloured]
            rgb = rgb if rgb.flags.c_contiguous else cv2.merge(list(np.moveaxis(rgb, 2, 0)))
            luma, cb, cr = planes[:coloured, top : top + ROWS_AT_ONCE]
            cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb), [luma, cr, cb])
        if valid is not None:
            np.copyto(planes, GREY, where=~valid)
        return cls(tuple(planes), valid=valid)

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) in pixels."""
        height, width = self.planes[0].shape
        return width, height

    def window(self, x0: int, y0: int, x1: int, y1: int) -> Self:
        """A view of a part, which starts at even coordinates if chroma is halved."""
        full = np.s_[y0:y1, x0:x1]
        half = np.s_[y0 // 2 : (y1 + 1) // 2, x0 // 2 : (x1 + 1) // 2]
        planes = (
            plane[half if self.halved_chroma and 0 < index < COLOUR_PLANES else full]
            for index, plane in enumerate(self.planes)
        )
        valid = None if self.valid is None else self.valid[full]
        return replace(self, planes=tuple(planes), valid=valid)

    def standard(self) -> Self:
        """A copy with whole planes of standard values, as training takes them."""
        if self.halved_chroma or self.to_standard is not None:
            return self.from_array(self.to_rgb(), self.valid)
        valid = None if self.valid is None else self.valid.copy()
        return replace(self, planes=tuple(plane.copy() for plane in self.planes), valid=valid)

    def to_rgb(self, window: tuple[int, int, int, int] | None = None) -> Bytes:
        """(height, width, 3) for people to look at: all of it, or the window (x0, y0, x1, y1)."""
        x0, y0, x1, y1 = window or (0, 0, *self.size)
        luma = self.planes[0][y0:y1, x0:x1]
        if len(self.planes) < COLOUR_PLANES:
            chroma = [np.full_like(luma, GREY)] * 2
        elif self.halved_chroma:
            halves = np.ix_(np.arange(y0, y1) // 2, np.arange(x0, x1) // 2)
            chroma = [plane[halves] for plane in self.planes[1:3]]
        else:
            chroma = [plane[y0:y1, x0:x1] for plane in self.planes[1:3]]
        pixels: NDArray[Any] = np.dstack([luma, *chroma])
        if self.to_standard is not None:
            pixels = cv2.transform(pixels, self.to_standard)
        return np.asarray(cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB), np.uint8)
