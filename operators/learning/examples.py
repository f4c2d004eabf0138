"""Labelled pictures in memory, with a part held back for judging the model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foveate.operators.cortex.pyramid import Pyramid
from foveate.operators.detections import Floats, centres, in_any
from foveate.operators.frame import Frame, Place
from foveate.operators.kernels.resample import halve
from foveate.operators.labels.dataset import LabelledImage, Labels
from foveate.operators.labels.pixels import pictures_of
from foveate.operators.picture import COLOUR_PLANES, GREY, Picture
from foveate.operators.sources.radiometry import value_range
from foveate.stream.protocols import InputError

HELD_BACK_SHARE = 0.25
PYRAMID_DEPTH = 8
MEASURED = 16
MOST_EMPTY_PIECES = 32
"""Of large scenes: plenty of background, in memory that does not grow with them."""
FAINTEST_COLOUR = 2
"""Chroma this near to neutral is only the rounding of a grey picture saved as colour."""


@dataclass(frozen=True)
class Example:
    picture: Picture
    labels: LabelledImage
    held_from: float = np.inf
    """The picture is held back from this x on: 0 for all of it, infinity for none."""

    @property
    def frame(self) -> Frame:
        return Frame(self.picture, Place.whole(str(self.labels.path), self.picture.size))

    @cached_property
    def pyramid(self) -> Pyramid:
        return Pyramid.build(self.picture, PYRAMID_DEPTH)

    def held_part(self) -> "Example":
        """The same picture, labelled only where it is held back."""
        labels, (width, height) = self.labels, self.picture.size
        held = self.is_held(centres(labels.boxes))
        known = np.broadcast_to(np.arange(width) >= self.held_from, (height, width))
        if labels.known is not None:
            known = known & labels.known
        part = replace(labels, boxes=labels.boxes[held], classes=labels.classes[held], known=known)
        return Example(self.picture, part)

    def is_held(self, points: Floats) -> NDArray[np.bool_]:
        return points[..., 0].clip(min=0) >= self.held_from

    def teaches(self, points: Floats) -> NDArray[np.bool_]:
        """Whether a model may learn from each (x, y)."""
        return self.is_known(points) & ~self.is_held(points)

    def is_known(self, points: Floats) -> NDArray[np.bool_]:
        """Whether the labels say what is at each (x, y)."""
        known = ~in_any(points, self.labels.ignored)
        if self.labels.known is not None:
            pixels = points.clip(0, np.subtract(self.picture.size, 1)).astype(np.int64)
            known &= self.labels.known[pixels[..., 1], pixels[..., 0]]
        return known


def load_examples(labels: Labels, halvings: int) -> list[Example]:
    """Read every picture, halved so often that no detail is kept which the model cannot use."""
    labels = _with_few_empty_pieces(labels)
    examples = [shrunken(picture, labels.images[i], halvings) for i, picture in pictures_of(labels)]
    counts = {max(len(each.picture.planes), COLOUR_PLANES): each.labels.path for each in examples}
    if len(counts) > 1:
        fewest, most = min(counts), max(counts)
        raise InputError(f"{counts[most]}: has {most} bands, but {counts[fewest]} has fewer")
    return examples


def planes_in(examples: list[Example]) -> int:
    """How many planes carry something: pictures that are all grey make a grey model."""
    planes = max(len(example.picture.planes) for example in examples)
    chroma = (plane for example in examples for plane in example.picture.planes[1:])
    if planes == COLOUR_PLANES and all(
        plane.min() >= GREY - FAINTEST_COLOUR and plane.max() <= GREY + FAINTEST_COLOUR
        for plane in chroma
    ):
        return 1
    return planes


def hold_back(examples: list[Example], rng: np.random.Generator) -> list[Example]:
    """Hold back a quarter of the objects: whole pictures, and the right of one more."""
    wanted = int(HELD_BACK_SHARE * sum(len(example.labels.boxes) for example in examples))
    examples = list(examples)
    for index in rng.permutation(len(examples)):
        if wanted == 0:
            break
        xs = np.sort(centres(examples[index].labels.boxes)[:, 0])
        cut = 0.0 if len(xs) <= wanted else float(xs[-wanted - 1] + xs[-wanted]) / 2
        if len(xs) > wanted and cut <= max(xs[0], 0):
            continue  # Its objects stand in one column, and some must stay to be learned.
        examples[index] = replace(examples[index], held_from=cut)
        wanted -= min(wanted, len(xs))
    return examples


def levels_in(examples: list[Example]) -> tuple[float, float]:
    """How dark and how bright a usual example gets, over its colours and further bands."""
    ranges = []
    for picture in (example.picture for example in examples[:: -(-len(examples) // MEASURED)]):
        bands = np.dstack([picture.to_rgb(), *picture.planes[COLOUR_PLANES:]])[::2, ::2]
        ranges.append(
            value_range(bands if picture.valid is None else bands[picture.valid[::2, ::2]])
        )
    dark, bright = np.median(ranges, axis=0).tolist()
    return dark, bright


def _with_few_empty_pieces(labels: Labels) -> Labels:
    empty = [i for i, each in enumerate(labels.images) if each.window and not len(each.boxes)]
    if len(empty) <= MOST_EMPTY_PIECES:
        return labels
    spare = set(np.random.default_rng(0).permutation(empty)[MOST_EMPTY_PIECES:].tolist())
    return replace(labels, images=tuple(e for i, e in enumerate(labels.images) if i not in spare))


def shrunken(picture: Picture, image: LabelledImage, halvings: int) -> Example:
    picture = picture.standard()
    planes, shrink = picture.planes, 2**halvings
    for _ in range(halvings):
        planes = tuple(halve(plane) for plane in planes)
    valid, known = (
        None if mask is None else mask[::shrink, ::shrink].copy()
        for mask in (picture.valid, image.known)
    )
    return Example(
        Picture(planes, valid=valid),
        replace(
            image,
            boxes=image.boxes / shrink,
            ignored=image.ignored / shrink,
            known=known,
            within=image.within and image.within / shrink,
        ),
    )
