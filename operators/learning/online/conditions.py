"""How a stream's pictures differ from the kept examples in contrast, blur and noise.

Both are reduced to power spectra, and the stream's is explained as the examples', scaled and
blurred, plus white noise. The examples can then be made to look as if the stream had taken them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from foveate.operators.detections import Floats
from foveate.operators.picture import GREY, Bytes, Picture

PATCH = 64
PATCHES_A_PICTURE = 24
FREQUENCIES = np.array([0.03, 0.06, 0.1, 0.15, 0.21, 0.28, 0.36, 0.45, 0.71])
"""The edges of the spectrum's rings, in cycles a pixel."""
BLURS = np.arange(0, 4.01, 0.2)
ROUNDING_POWER = 1 / 12
LEAST_STRUCTURE = 4.0
"""A scene has at least so many times more power in its coarsest ring than in its finest."""
NOTICEABLE = {"contrast": 0.4, "blur": 0.6, "noise": 3.0, "brightness": 48.0}
"""Contrast as a logarithm, blur in pixels, and the others in grey levels."""

_RADII = np.hypot(np.fft.fftfreq(PATCH)[:, None], np.fft.rfftfreq(PATCH)).ravel()
_RINGS = np.digitize(_RADII, FREQUENCIES) == np.arange(1, len(FREQUENCIES))[:, None]
_MEAN_OF_RINGS = (_RINGS / _RINGS.sum(axis=1, keepdims=True)).T
_WINDOW = np.outer(np.hanning(PATCH), np.hanning(PATCH))


def patches_of(picture: Picture, planes: int, rng: np.random.Generator) -> Bytes:
    """(planes, count, side, side), from wherever the picture has data."""
    width, height = picture.size
    given = [*picture.planes[:planes]]
    given += [np.full_like(given[0], GREY)] * (planes - len(given))
    corners = rng.integers(
        np.maximum([height, width], PATCH) - PATCH + 1, size=(PATCHES_A_PICTURE, 2)
    )
    rows = (corners[:, :1] + np.arange(PATCH)).clip(max=height - 1)[:, :, None]
    columns = (corners[:, 1:] + np.arange(PATCH)).clip(max=width - 1)[:, None]
    if picture.valid is not None:
        whole = picture.valid[rows, columns].all(axis=(1, 2))
        rows, columns = rows[whole], columns[whole]
    return np.array([plane[rows, columns] for plane in given])


def spectrum(patches: Bytes) -> Floats:
    """(planes, rings), scaled so that white noise has its variance in each ring."""
    centred = patches - patches.mean(axis=(2, 3), keepdims=True)
    power = (np.abs(np.fft.rfft2(centred * _WINDOW)) ** 2).mean(axis=1) / (_WINDOW**2).sum()
    rings: Floats = power.reshape(len(power), -1) @ _MEAN_OF_RINGS
    return rings + ROUNDING_POWER


def shows_a_scene(patches: Bytes) -> bool:
    """Whether these are more than black, blank or static."""
    if not patches.size:
        return False
    coarsest, *_, finest = spectrum(patches[:1])[0]
    return bool(coarsest > LEAST_STRUCTURE * max(finest, 1))


@dataclass(frozen=True)
class Conditions:
    """What turns an example into the stream's picture. All but `blur` have a value a plane."""

    contrast: tuple[float, ...]
    offset: tuple[float, ...]
    """What becomes of mid-grey, less mid-grey."""
    noise: tuple[float, ...]
    blur: float

    @classmethod
    def between(cls, examples: Bytes, stream: Bytes) -> Self:
        """From patches of both."""
        before, now = spectrum(examples), spectrum(stream)
        kept = np.exp(-((2 * np.pi * BLURS[:, None] * _RADII) ** 2)) @ _MEAN_OF_RINGS
        blur = int(np.argmin([_explain(now[0], before[0] * share)[2] for share in kept]))
        fits = [_explain(*pair)[:2] for pair in zip(now, before * kept[blur], strict=True)]
        contrast, noise = np.sqrt(fits).T
        means = [patches.mean(axis=(1, 2, 3)) - GREY for patches in (examples, stream)]
        offset = means[1] - contrast * means[0]
        contrast, offset, noise = (tuple(each.tolist()) for each in (contrast, offset, noise))
        return cls(contrast, offset, noise, float(BLURS[blur]))

    def apply(self, picture: Picture, rng: np.random.Generator) -> Picture:
        planes = []
        settings = zip(picture.planes, self.contrast, self.offset, self.noise, strict=False)
        for plane, contrast, offset, noise in settings:
            values = (plane.astype(np.float32) - GREY) * contrast + GREY + offset
            if self.blur:
                values = np.asarray(cv2.GaussianBlur(values, (0, 0), self.blur))
            values += noise * rng.standard_normal(plane.shape, np.float32)
            changed = np.rint(values).clip(0, 255).astype(np.uint8)
            planes.append(
                changed if picture.valid is None else np.where(picture.valid, changed, plane)
            )
        return replace(picture, planes=(*planes, *picture.planes[len(planes) :]))


def differ(first: Conditions | None, second: Conditions | None) -> bool:
    """Whether a model might notice. None stands for the examples' own conditions."""

    def of_luma(conditions: Conditions | None) -> Sequence[float]:
        if conditions is None:
            return 0, 0, 0, 0
        contrast = np.log(max(conditions.contrast[0], 1e-3))
        return contrast, conditions.blur, conditions.noise[0], conditions.offset[0]

    change = np.abs(np.subtract(of_luma(first), of_luma(second)))
    return bool((change > list(NOTICEABLE.values())).any())


def _explain(power: Floats, signal: Floats) -> tuple[float, float, float]:
    """`power` as a multiple of `signal` plus a constant, and the relative error that is left."""
    from scipy.optimize import nnls

    terms = np.column_stack([signal, np.ones_like(signal)]) / power[:, None]
    (multiple, constant), error = nnls(terms, np.ones_like(power))
    return multiple, constant, error
