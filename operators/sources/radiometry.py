"""What a raster's stored values mean, judged once from a sample of the whole scene."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foveate.operators.detections import Floats
from foveate.operators.imagery import Imagery
from foveate.operators.picture import COLOUR_PLANES, Bytes

WHITE = 255
OPAQUE = (255, 65535)
CLIPPED_PERCENT = 0.2
"""Of the pixels, at each end of the range."""
FULL_SCALES = np.array([1, 255, 1023, 2047, 4095, 10_000, 16_383, 65_535])
"""White in the usual encodings: reflectance, and whole numbers of 8 to 16 bits."""
SAME_UNITS = (0.25, 2.5)
"""Where in the model's range a scene's brightest values lie, if they are in the model's units."""
LEVEL_SAMPLE, FEWEST_LEVELS, UNEVENNESS = 100_000, 32, 0.2
DIMMEST, HAZIEST = 0.8, 90
"""Against the training pictures: the least share of their brightness, and the most added black."""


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
        ranges = np.array([value_range(band) for band in values])
        if len(values) >= COLOUR_PLANES:
            colours = ranges[:COLOUR_PLANES]
            colours[:] = colours.min(), colours.max()
        return cls(ranges)

    @classmethod
    def towards(cls, imagery: Imagery | None, values: NDArray[Any], deep: bool) -> Self:
        """The map under which (bands, pixels) of a scene look like the model's own imagery."""
        own = cls.fit(values)
        if imagery is None or values.size == 0:
            return own
        if imagery.ranges:
            known = np.array(imagery.ranges)
            return cls(known) if deep and own._has_units_of(known) else own
        if not imagery.levels:
            return own
        step = _eight_bit_step(values)
        shared = (0.0, WHITE * step) if step else _matched(value_range(values), imagery.levels)
        return cls(np.tile(shared, (len(values), 1)))

    def _has_units_of(self, known: Floats) -> bool:
        if known.shape != self.ranges.shape:
            return False
        low, high = ((self.ranges - known[:, :1]) / np.diff(known).clip(min=1e-30)).mean(axis=0)
        return bool(low > -1 and SAME_UNITS[0] < high < SAME_UNITS[1])

    def __call__(self, values: NDArray[Any]) -> Bytes:
        """(bands, height, width), in and out."""
        stretched = np.empty(values.shape, np.uint8)
        for band, out, (low, high) in zip(values, stretched, self.ranges, strict=True):
            # Unlike clip, these two also replace NaN.
            within = np.fmin(np.fmax(band, low), high)
            out[:] = np.rint((within - low) * (WHITE / (high - low or 1)))
        return stretched


def _eight_bit_step(values: NDArray[Any]) -> float | None:
    """The factor, if these are 8-bit values that were multiplied on their way into a wider type."""
    levels = np.unique(values[:, :: -(-values.shape[1] // LEVEL_SAMPLE)]).astype(float)
    if not FEWEST_LEVELS <= len(levels) <= WHITE + 1 or levels[0] < 0:
        return None
    gaps = np.diff(levels)
    step = float(gaps.sum() / np.rint(gaps / np.median(gaps)).sum())
    counts = levels / step
    even = np.abs(counts - np.rint(counts)).max() < UNEVENNESS
    return step if even and round(counts[-1]) <= WHITE else None


def _matched(found: tuple[float, float], levels: tuple[float, ...]) -> Floats:
    """For a model of 8-bit pictures: a usual encoding if one fits, else matched levels."""
    (low, high), (dark, bright) = found, levels
    lows, highs = np.outer(found, WHITE / FULL_SCALES)
    fits = (lows > -1) & (lows < dark + HAZIEST) & (highs > DIMMEST * bright) & (highs < WHITE + 1)
    if fits.any():
        return np.array([0.0, FULL_SCALES[fits][np.abs(highs[fits] - bright).argmin()]])
    gain = (high - low) / max(bright - dark, 1)
    return np.array([low - dark * gain, low + (WHITE - dark) * gain])


def value_range(band: NDArray[Any]) -> tuple[float, float]:
    if band.size == 0:
        return 0, 1
    low, high = np.percentile(band.astype(float), (CLIPPED_PERCENT, 100 - CLIPPED_PERCENT))
    return (low, high) if low < high else (float(band.min()), float(band.max()))
