"""Other light, other colours and other lenses, for training crops."""

import cv2
import numpy as np

from foveate.operators.kernels.retina import recolour
from foveate.operators.picture import COLOUR_PLANES, GREY, Bytes

CONTRAST, SATURATION = 0.25, 0.3
"""Deviations of logarithms."""
BRIGHTNESS, TINT = 20.0, 3.0
"""Deviations in grey levels."""
BLURRED, NOISY, COLOURLESS = 0.3, 0.15, 0.08
"""Shares of the crops. A camera that turns to infrared at night is colourless."""


def vary(planes: Bytes, recoloured: float, rng: np.random.Generator) -> None:
    """Change each of (planes, count, height, width) crops in place, `recoloured` of them in hue."""
    count: int = planes.shape[1]
    gain = np.exp(CONTRAST * rng.standard_normal(count))
    lift = BRIGHTNESS * rng.standard_normal(count)
    if len(planes) >= COLOUR_PLANES:
        recolour(planes, _colour_maps(gain, lift, recoloured, rng))
    others = planes[COLOUR_PLANES:] if len(planes) >= COLOUR_PLANES else planes
    tables = (np.arange(256) - GREY) * gain[:, None] + GREY + lift[:, None]
    for plane in others:
        for crop, table in zip(plane, tables.clip(0, 255).round().astype(np.uint8), strict=True):
            crop[:] = cv2.LUT(crop, table)

    for index in np.flatnonzero(rng.random(count) < BLURRED):
        planes[0, index] = cv2.GaussianBlur(planes[0, index], (5, 5), rng.uniform(0.4, 1.2))
    noisy = np.flatnonzero(rng.random(count) < NOISY)
    grain = rng.standard_normal(planes.shape[2:], np.float32)
    levels = rng.uniform(-6, 6, (len(noisy), 1, 1)).astype(np.float32)
    planes[0, noisy] = (planes[0, noisy] + grain * levels + 0.5).clip(0, 255)


def _colour_maps(
    gain: np.ndarray, lift: np.ndarray, recoloured: float, rng: np.random.Generator
) -> np.ndarray:
    count = len(gain)
    hue = np.where(rng.random(count) < recoloured, rng.uniform(-np.pi, np.pi, count), 0)
    coloured = rng.random(count) >= COLOURLESS
    saturation = gain * np.exp(rng.normal(0, SATURATION, count)) * coloured
    maps = np.zeros((count, COLOUR_PLANES, 4), np.float32)
    maps[:, 0, 0] = gain
    maps[:, 1, 1] = maps[:, 2, 2] = saturation * np.cos(hue)
    maps[:, 1, 2] = saturation * np.sin(hue)
    maps[:, 2, 1] = -maps[:, 1, 2]
    maps[:, :, 3] = GREY * (1 - maps.sum(axis=2))
    maps[:, 0, 3] += lift
    maps[:, 1:, 3] += rng.normal(0, TINT, (count, 2)) * coloured[:, None]
    return maps
