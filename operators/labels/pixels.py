"""The pictures that labels refer to."""

from collections.abc import Iterator
from itertools import groupby

from foveate.operators.labels.dataset import Labels
from foveate.operators.picture import Picture
from foveate.operators.sources.pictures import read_frames, read_picture


def pictures_of(labels: Labels) -> Iterator[tuple[int, Picture]]:
    """Each picture with its index in `labels.images`, in an order that decodes each video once."""
    images = labels.images
    in_order = sorted(range(len(images)), key=lambda i: (images[i].path, images[i].frame or 0))
    for path, group in groupby(in_order, key=lambda i: images[i].path):
        indices = list(group)
        if numbers := [number for i in indices if (number := images[i].frame) is not None]:
            yield from zip(indices, read_frames(path, numbers), strict=True)
        else:
            yield from ((index, read_picture(path)) for index in indices)
