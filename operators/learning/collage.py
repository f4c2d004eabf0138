"""New scenes from few examples: close neighbours, and stranger ground."""

import numpy as np

from foveate.operators.learning.loss import Batch
from foveate.operators.learning.recipe import HierarchyPlan
from foveate.operators.picture import Bytes

NEIGHBOUR_DISTANCE = (0.6, 1.1)
"""From an object to its pasted neighbour, in the object's widths or heights."""
LEAST_DISTANCE = 0.55


def compose(planes: Bytes, batch: Batch, shares: HierarchyPlan, rng: np.random.Generator) -> None:
    """Change (planes, count, side, side) crops in place, and `batch`'s objects to match."""
    side = planes.shape[-1]
    near = (np.abs(batch.centres - side / 2) < (side + batch.extents) / 2).all(axis=2)
    present = near & (batch.classes >= 0)
    trusted = batch.known.all(axis=(1, 2))
    occupied = np.flatnonzero(present.any(axis=1) & trusted)
    empty = np.flatnonzero(~present.any(axis=1) & trusted)

    def some(crops: np.ndarray, share: float) -> np.ndarray:
        return crops[rng.random(len(crops)) < share]

    for index in some(empty, shares.estranged):
        turned = np.rot90(planes[:, index], int(rng.integers(4)), axes=(1, 2))
        planes[:, index] = turned ^ np.uint8(rng.choice([0, 255]))
    for index in some(occupied, shares.crowded):
        _add_neighbour(planes[:, index], batch, index, present[index], rng)


def _cover(centres: np.ndarray, extents: np.ndarray, side: int) -> np.ndarray:
    """(side, side): 1 on the objects, fading to 0 across the rounded outlines of their boxes."""
    pixels = np.arange(side, dtype=np.float32) + 0.5
    along = np.square(np.square((pixels - centres[..., None]) / extents[..., None] * 2))
    outwards = (along[:, 0, None, :] + along[:, 1, :, None]).min(axis=0)
    cover: np.ndarray = (1.5 - outwards).clip(0, 1)
    return cover


def _add_neighbour(
    crop: Bytes, batch: Batch, index: int, present: np.ndarray, rng: np.random.Generator
) -> None:
    """Copy the most central object to beside itself, half hidden by those already there."""
    side = crop.shape[-1]
    centres, extents = batch.centres[index], batch.extents[index]
    original, spare = present.argmax(), present.argmin()
    direction = rng.normal(size=2)
    reach = rng.uniform(*NEIGHBOUR_DISTANCE) / np.abs(direction).max()
    shift = np.rint(direction * reach * extents[original]).astype(int)
    centre, extent = centres[original] + shift, extents[original]
    whole = (np.abs(centres[original] - side / 2) < (side - extent) / 2).all()
    room = (np.abs(centres[present] - centre) / extent).max(axis=1).min() > LEAST_DISTANCE
    if present[spare] or not whole or not room or (np.abs(shift) >= side).any():
        return
    hidden = _cover(centres[present], extents[present] * 0.75, side)
    share = _cover(centre[None], extent[None] * 0.95, side) * (1 - hidden)
    copy = np.roll(crop, shift[::-1], axis=(1, 2)).astype(np.float32)
    crop[:] = crop + share * (copy - crop) + 0.5
    centres[spare], extents[spare], present[spare] = centre, extent, True
    batch.classes[index, spare] = batch.classes[index, original]
