"""The pictures that labels refer to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

from foveate.operators.imagery import AS_STORED
from foveate.operators.labels.dataset import LabelledImage, Labels
from foveate.operators.picture import Picture, Window
from foveate.operators.sources.pictures import open_scene, read_frames
from foveate.operators.sources.scene import Scene
from foveate.operators.sources.view import View


@dataclass(frozen=True)
class Still:
    """A labelled still, in the coordinates of its labels."""

    scene: Scene | View
    window: Window

    @classmethod
    def of(cls, image: LabelledImage) -> Self:
        scene = open_scene(image.path, image.viewing or AS_STORED)
        seen = View(scene, image.viewing, image.path) if image.viewing else scene
        return cls(seen, image.window or (0, 0, *seen.size))

    @property
    def size(self) -> tuple[int, int]:
        x0, y0, x1, y1 = self.window
        return x1 - x0, y1 - y0

    def read(self, window: Window | None = None) -> Picture:
        (x0, y0, x1, y1), (x, y) = window or (0, 0, *self.size), self.window[:2]
        return self.scene.read((x + x0, y + y0, x + x1, y + y1))


def pictures_of(labels: Labels) -> Iterator[tuple[int, Picture]]:
    """Each picture with its index in `labels.images`, in an order that opens each file once."""
    images = labels.images
    in_order = sorted(range(len(images)), key=lambda i: (images[i].path, images[i].frame or 0))
    for path, group in groupby(in_order, key=lambda i: images[i].path):
        indices = list(group)
        if numbers := [number for i in indices if (number := images[i].frame) is not None]:
            yield from zip(indices, read_frames(path, numbers), strict=True)
            continue
        still = Still.of(images[indices[0]])
        for index in indices:
            yield index, replace(still, window=images[index].window or still.window).read()
