"""Standard HMAX in plain NumPy, written straight from its definition."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def gabor(k, degrees):
    size = 7 + 2 * k
    wavelength, angle = 2 * size / (4 - 0.05 * k), np.radians(degrees)
    y, x = np.mgrid[:size, :size] - size // 2
    u, v = x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)
    wave = np.exp(-(u**2 + 0.09 * v**2) / (2 * (0.8 * wavelength) ** 2)) * np.cos(
        2 * np.pi * u / wavelength
    )
    wave[x**2 + y**2 > (size / 2) ** 2] = 0
    wave -= wave.mean()
    return wave / np.linalg.norm(wave)


def s1(image, k):
    half, filters = 3 + k, np.dstack([gabor(k, angle) for angle in (90, -45, 0, 45)])
    windows = sliding_window_view(np.pad(image.astype(float), half), filters.shape[:2])
    norms = np.sqrt(np.einsum("hwyx,hwyx->hw", windows, windows))[..., None]
    out = np.abs(np.tensordot(windows, filters)) / np.where(norms == 0, 1, norms)
    out[: half + 1] = out[-half:] = out[:, : half + 1] = out[:, -half:] = 0
    return out


def c1(image, band):
    both, s = np.maximum(s1(image, 2 * band), s1(image, 2 * band + 1)), 4 + band
    rows, columns = (range(0, side // s * s + 1, s) for side in image.shape)
    return np.array(
        [[both[y : y + 2 * s, x : x + 2 * s].max((0, 1), initial=0) for x in columns] for y in rows]
    )


def c2(bands, prototype):
    """`prototype` is (m, m, 4)."""
    m, least = len(prototype), np.inf
    for band in bands:
        padded = np.pad(band, [(m // 2 - 1, m // 2)] * 2 + [(0, 0)])
        patches = sliding_window_view(padded, prototype.shape)
        least = min(least, np.sqrt(((patches - prototype) ** 2).sum(axis=(-3, -2, -1))).min())
    return least
