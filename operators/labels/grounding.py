"""Labels on rasters are brought to one resolution, one set of bands and one mapping of values, and
cut down to the ground that was labelled."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product
from math import ceil, floor
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from foveate.operators.detections import centres, intersection, sizes
from foveate.operators.geography import pixel_metres
from foveate.operators.imagery import Imagery, Viewing
from foveate.operators.labels import surroundings
from foveate.operators.labels.dataset import LabelledImage, Labels
from foveate.operators.layers import covered
from foveate.operators.picture import Window
from foveate.operators.sources.interest import Interest
from foveate.operators.sources.pictures import open_scene
from foveate.operators.sources.raster import Raster
from foveate.operators.sources.view import View
from foveate.stream.protocols import InputError

LARGEST_WHOLE = 2048**2
"""Pixels in a raster that is still one picture."""
LARGEST_CHIP = 1024**2
PIECE = 1024
CONTEXT = 4
"""Around a piece, in sizes of an object."""


def grounded(labels: Labels, viewing: Viewing, on_map: set[Path]) -> Labels:
    """`viewing` has no imagery when a model is yet to be made. `on_map` are labelled by layers."""
    if viewing.imagery is None:
        viewing = replace(viewing, imagery=_common_imagery(labels, viewing))
    plain = replace(viewing, aoi=None)
    placed = [_in_view(image, viewing) for image in labels.images]
    size = float(np.median(sizes(np.concatenate([image.boxes for image, _, _ in placed]))))
    spreads = [surroundings.spread(image.boxes, extent) for image, extent, _ in placed]
    images: list[LabelledImage] = []
    guessed, labelled, whole = False, 0.0, 0.0
    for (image, extent, area), spread in zip(placed, spreads, strict=True):
        frame = shapely.box(0, 0, *extent)
        # Chips are labelled whole as a set, though some of them hold few objects.
        full = (
            frame.area <= LARGEST_CHIP
            and max(spread, np.median(spreads)) >= surroundings.MOST_OF_IT
        )
        if area is None and image.path in on_map and not full:
            area, guessed = surroundings.surroundings(image.boxes).intersection(frame), True
            if not len(image.boxes) and frame.area <= LARGEST_CHIP:
                area = frame  # Its own layer, left empty, says that nothing is there.
        area = frame if area is None else area
        labelled, whole = labelled + area.area, whole + frame.area
        if area.equals(frame) and (frame.area <= LARGEST_WHOLE or image.viewing is None):
            images.append(image)
        else:
            images += _pieces(replace(image, viewing=plain), extent, area, size)
    if not any(len(image.boxes) for image in images):
        raise InputError(f"{viewing.aoi}: no label of {labels.path} lies in the area")
    result = replace(labels, images=tuple(images), imagery=viewing.imagery or Imagery())
    if not on_map and viewing.aoi is None:
        return result
    return replace(result, ground=_account(viewing, guessed, labelled, whole))


def _common_imagery(labels: Labels, viewing: Viewing) -> Imagery:
    """The middle resolution, the first raster's bands, and the middle range of values."""
    metres, kinds = [], []
    for path in dict.fromkeys(image.path for image in labels.images if image.frame is None):
        scene = open_scene(path, viewing)
        if (sides := pixel_metres(scene.georeference, scene.size)) is not None:
            metres.append(float(np.sqrt(sides.prod())))
        if isinstance(scene, Raster):
            kinds.append((path, scene.imagery()))
    resolution = float(np.quantile(metres, 0.5, method="lower")) if metres else None
    if not kinds:
        return Imagery(resolution)
    first = max((kind for _, kind in kinds), key=lambda kind: sum(map(bool, kind.bands)))
    count = Counter(len(kind.bands) for _, kind in kinds).most_common(1)[0][0]
    if len(first.bands) != count:
        first = next(kind for _, kind in kinds if len(kind.bands) == count)
    # A range counts only for the bands that it is used on, in their order.
    same = replace(viewing, imagery=replace(first, ranges=()))
    deep = (open_scene(path, same) for path, kind in kinds if kind.ranges)
    ranges = [scene.imagery().ranges for scene in deep if isinstance(scene, Raster)]
    ranges = [each for each in ranges if len(each) == count]
    middle = np.median(ranges, axis=0).tolist() if 2 * len(ranges) > len(kinds) else []
    return replace(first, resolution=resolution, ranges=tuple(map(tuple, middle)))


def _in_view(
    image: LabelledImage, viewing: Viewing
) -> tuple[LabelledImage, tuple[int, int], BaseGeometry | None]:
    """The labels in the model's pixels, the scene's size in them, and its area of interest."""
    if image.frame is not None:
        return image, (1, 1), None
    scene = open_scene(image.path, viewing)
    if not (isinstance(scene, Raster) or scene.georeference or viewing.aoi):
        return image, scene.size, None
    view = View(scene, viewing, image.path)
    known, scale = image.known, view.scale * 2
    if known is not None:
        x, y = (np.arange(side) * step for side, step in zip(view.size, view.scale, strict=True))
        known = known[np.ix_(y.astype(int), x.astype(int))]
    moved = replace(image, boxes=image.boxes / scale, ignored=image.ignored / scale, known=known)
    area = Interest(view, viewing, str(image.path)).area if viewing.aoi else None
    within = image.within and image.within / float(np.sqrt(np.prod(view.scale)))
    moved = replace(
        moved, within=within, viewing=replace(viewing, aoi=None), resolution=view.resolution
    )
    return moved, view.size, area


def _pieces(
    image: LabelledImage, extent: tuple[int, int], area: BaseGeometry, size: float
) -> Iterator[LabelledImage]:
    """Windows with some context around them. Each object and each known pixel is in one."""
    if area.is_empty:
        return
    shapely.prepare(area)
    context, side = ceil(CONTEXT * size), max(PIECE, ceil(4 * CONTEXT * size))
    left, top, right, bottom = area.bounds
    middles = centres(image.boxes).clip(0.5, np.subtract(extent, 0.5))
    inside = shapely.intersects_xy(area, *middles.T)
    owners = image.ignored_names or (None,) * len(image.ignored)
    for y, x in product(
        range(floor(top), ceil(bottom), side), range(floor(left), ceil(right), side)
    ):
        part = area.intersection(shapely.box(x, y, x + side, y + side))
        if not part.area:
            continue
        wanted = np.add(np.rint(part.bounds), np.multiply(context, (-1, -1, 1, 1)))
        x0, y0, x1, y1 = window = tuple(wanted.clip(0, extent * 2).astype(int).tolist())
        shift = np.array([x0, y0, x0, y0])
        known = _mask(translate(part, -x0, -y0), (0, 0, x1 - x0, y1 - y0))
        mine = inside & ((middles >= (x, y)) & (middles < (x + side, y + side))).all(axis=1)
        others = ~mine & (intersection(image.boxes, np.array(window)) > 0)
        regions = intersection(image.ignored, np.array(window)) > 0
        yield replace(
            image,
            boxes=image.boxes[mine] - shift,
            classes=image.classes[mine],
            ignored=np.vstack([image.ignored[regions], image.boxes[others]]) - shift,
            ignored_names=(
                *(owners[row] for row in np.flatnonzero(regions)),
                *[None] * others.sum(),
            ),
            known=known if image.known is None else known & image.known[y0:y1, x0:x1],
            window=(x0, y0, x1, y1),
        )


@lru_cache(maxsize=16)
def _mask(area: BaseGeometry, window: Window) -> NDArray[np.bool_]:
    """The many pieces inside a large area share one."""
    return covered(area, window)


def _account(viewing: Viewing, guessed: bool, labelled: float, whole: float) -> str:
    resolution = viewing.imagery and viewing.imagery.resolution
    amount = f"{labelled * resolution**2 / 1e6:.3g} km²" if resolution else f"{labelled:.0f} pixels"
    if viewing.aoi is not None:
        what = f"inside {viewing.aoi}"
    elif guessed:
        what = "around the labels; name the area that you labelled with --aoi to use more"
    else:
        what = "since the labels spread all over them"
    return f"{amount}, {100 * labelled / whole:.3g}% of the scenes, {what}"
