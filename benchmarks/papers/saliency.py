"""Two bottom-up models of attention, from RGB to a map of the same size."""

import cv2
import numpy as np


def spectral_residual(rgb: np.ndarray) -> np.ndarray:
    """Hou and Zhang, 2007."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    spectrum = np.fft.fft2(cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA))
    amplitude = np.log(np.abs(spectrum) + 1e-9)
    residual = np.exp(amplitude - cv2.blur(amplitude, (3, 3)) + 1j * np.angle(spectrum))
    return cv2.resize(
        cv2.GaussianBlur(np.abs(np.fft.ifft2(residual)) ** 2, (0, 0), 2.5), grey.shape[::-1]
    )


def itti_koch(rgb: np.ndarray) -> np.ndarray:
    """Itti, Koch and Niebur, 1998: centre against surround, in intensity, colour and angle."""
    intensity = rgb.mean(axis=2, dtype=np.float32)
    r, g, b = np.moveaxis(rgb / np.maximum(intensity, 25.5)[..., None], 2, 0)
    red, green, blue = ((x - (y + z) / 2).clip(0) for x, y, z in ((r, g, b), (g, r, b), (b, r, g)))
    yellow = ((r + g) / 2 - np.abs(r - g) / 2 - b).clip(0)
    levels = _pyramid(intensity)
    gabors = [cv2.getGaborKernel((9, 9), 2, angle, 5, 1) for angle in np.arange(4) * np.pi / 4]
    oriented = [[np.abs(cv2.filter2D(level, -1, each)) for level in levels] for each in gabors]
    size = levels[4].shape[::-1]
    conspicuities = (
        _contrast(levels, size),
        sum(_contrast(_pyramid(each), size) for each in (red - green, blue - yellow)),
        sum(_promoted(_contrast(each, size)) for each in oriented),
    )
    return cv2.resize(sum(map(_promoted, conspicuities)), intensity.shape[::-1])


def _pyramid(plane: np.ndarray) -> list[np.ndarray]:
    levels = [plane.astype(np.float32)]
    while len(levels) < 9:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def _contrast(levels: list[np.ndarray], size: tuple[int, int]) -> np.ndarray:
    pairs = [(levels[centre], levels[centre + step]) for centre in (2, 3, 4) for step in (3, 4)]
    maps = (np.abs(fine - cv2.resize(coarse, fine.shape[::-1])) for fine, coarse in pairs)
    return sum(cv2.resize(_promoted(each), size, interpolation=cv2.INTER_AREA) for each in maps)


def _promoted(plane: np.ndarray) -> np.ndarray:
    """A map with one strong peak counts for more than one with many."""
    plane = (plane - plane.min()) / (np.ptp(plane) + 1e-9)
    peaks = plane[(plane == cv2.dilate(plane, None)) & (plane > 0.1) & (plane < 0.999)]
    return plane * (1 - (peaks.mean() if len(peaks) else 0)) ** 2
