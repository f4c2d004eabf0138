"""What a raster's stored values mean, judged once from a sample of the whole scene."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.picture import COLOUR_PLANES, Bytes

WHITE = 255
OPAQUE = (255, 65535)
CLIPPED_PERCENT = 0.2
"""Of the pixels, at each end of the range."""


def is_transparency(band: NDArray[Any]) -> bool:
    """Whether a band tagged as alpha is one. Writers give near-infrared that tag by default."""
    return bool(2 * np.isin(band, OPAQUE).sum() >= np.count_nonzero(band))


@dataclass(frozen=True)
class Stretch:
    """A linear map to 8 bits for each band. Red, green and blue share one, so hues are kept."""

    ranges: Floats
    """(bands, 2): the values that become black and white."""

    @classmethod
    def fit(cls, values: NDArray[Any]) -> Self:
        """`values` is (bands, pixels)."""
        ranges = np.array([_range(band) for band in values])
        if len(values) >= COLOUR_PLANES:
            colours = ranges[:COLOUR_PLANES]
            colours[:] = colours.min(), colours.max()
        return cls(ranges)

    def __call__(self, values: NDArray[Any]) -> Bytes:
        """(bands, height, width), in and out."""
        stretched = np.empty(values.shape, np.uint8)
        for band, out, (low, high) in zip(values, stretched, self.ranges, strict=True):
            # Unlike clip, these two also replace NaN.
            within = np.fmin(np.fmax(band, low), high)
            out[:] = np.rint((within - low) * (WHITE / (high - low or 1)))
        return stretched


def _range(band: NDArray[Any]) -> tuple[float, float]:
    if band.size == 0:
        return 0, 1
    low, high = np.percentile(band.astype(float), (CLIPPED_PERCENT, 100 - CLIPPED_PERCENT))
    return (low, high) if low < high else (float(band.min()), float(band.max()))
