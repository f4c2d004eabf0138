"""A drawn scene with known answers: boats among islands, rocks and buoys, seen from above."""

import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from foveate.operators.detections import Floats
from foveate.operators.labels.writing import Mark, Marks, as_coco
from foveate.operators.picture import Bytes

CLASS = "boat"
PIXELS_A_BOAT = 260**2
BOAT_LENGTHS = (44, 84)
DEEP, SHALLOW, SAND, GRASS = (16, 58, 96), (48, 140, 160), (214, 198, 150), (70, 112, 62)
PAINTS = ((240, 240, 235), (200, 60, 50), (235, 200, 70), (50, 60, 80), (150, 105, 70))
HULL = np.array([(0.5, 0), (0.3, 0.13), (0, 0.17), (-0.5, 0.14)])
HULL = np.vstack([HULL, HULL[:0:-1] * (1, -1)])
CABIN = np.array([(0.1, 0.09), (-0.25, 0.09), (-0.25, -0.09), (0.1, -0.09)])
SUBPIXEL_BITS = 4


class Harbour:
    """Each boat sails round its own patch of water. A seed gives another coast and other boats."""

    def __init__(self, seed: int, size: tuple[int, int] = (1920, 1080)) -> None:
        self.size = size
        rng = np.random.default_rng(seed)
        columns, rows = (max(1, round(side / PIXELS_A_BOAT**0.5)) for side in size)
        patch = np.divide(size, (columns, rows))
        self._moorings = (np.indices((columns, rows)).reshape(2, -1).T + 0.5) * patch
        count = len(self._moorings)
        self._radii = (patch / 2 - BOAT_LENGTHS[1] / 2 - 2) * rng.uniform(0.5, 1, (count, 2))
        self._phases = rng.uniform(0, 2 * np.pi, count)
        self._speeds = rng.uniform(0.4, 0.9, count) * rng.choice([-1, 1], count)
        self._lengths = rng.uniform(*BOAT_LENGTHS, count)
        self._paints = rng.permutation(count) % len(PAINTS)
        self._ground = self._draw_ground(rng)

    def frame(self, seconds: float) -> tuple[Bytes, Floats]:
        """RGB pixels, and the box of each boat."""
        pixels, boxes = self._ground.copy(), []
        for index, paint in enumerate(self._paints):
            for age in np.arange(0.9, 0.2, -0.06):
                foam = self._place(index, seconds - age, np.zeros((1, 2)))[0]
                cv2.circle(pixels, foam.astype(int), round(5 - 4 * age), (170, 205, 215), -1)
            hull = self._place(index, seconds, HULL)
            _fill(pixels, hull + 3, (10, 34, 56))
            _fill(pixels, hull, PAINTS[paint])
            _fill(pixels, self._place(index, seconds, CABIN), PAINTS[paint - 2])
            boxes.append([*hull.min(axis=0), *hull.max(axis=0)])
        return pixels, np.array(boxes) + 0.5

    def save_labelled(self, folder: Path, times: Sequence[float]) -> Path:
        """Write a picture for each time, and return the COCO file that labels them."""
        folder.mkdir(parents=True, exist_ok=True)
        pictures = {}
        for number, seconds in enumerate(times):
            pixels, boxes = self.frame(seconds)
            name = f"frame-{number}.jpg"
            (folder / name).write_bytes(cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes())
            marks = [Mark(box, CLASS) for box in boxes.round(1).tolist()]
            pictures[number] = Marks(name, self.size, marks)
        path = folder / "labels.json"
        path.write_text(json.dumps(as_coco(pictures, [CLASS])))
        return path

    def _place(self, index: int, seconds: float, outline: Floats) -> Floats:
        angle = self._phases[index] + self._speeds[index] * seconds
        centre = self._moorings[index] + self._radii[index] * (np.cos(angle), np.sin(angle))
        heading = self._radii[index] * (-np.sin(angle), np.cos(angle)) * self._speeds[index]
        ahead = heading / np.hypot(*heading) * self._lengths[index]
        points: Floats = centre + outline @ [ahead, (-ahead[1], ahead[0])]
        return points

    def _draw_ground(self, rng: np.random.Generator) -> Bytes:
        def noise(grain: int) -> np.ndarray:
            shape = (self.size[1] // grain + 2, self.size[0] // grain + 2)
            coarse = rng.standard_normal(shape, np.float32)
            return cv2.resize(coarse, self.size, interpolation=cv2.INTER_CUBIC)

        fairways = np.zeros(self.size[::-1], np.float32)
        for mooring, radii in zip(self._moorings, self._radii, strict=True):
            cv2.ellipse(fairways, mooring.astype(int), radii.astype(int), 0, 0, 360, 1, 60)
        height = 0.7 * noise(240) + 0.3 * noise(60) + 0.1 * noise(12)
        height -= 3 * cv2.blur(fairways, (61, 61)) * (height + 0.5).clip(min=0) / 2
        levels, colours = (-1.5, 0.5, 0.6, 0.85), np.array([DEEP, SHALLOW, SAND, GRASS])
        ground = np.dstack([np.interp(height, levels, channel) for channel in colours.T])
        pixels: Bytes = (ground + 4 * noise(4)[..., None]).clip(0, 255).astype(np.uint8)
        for _ in range(4 * len(self._moorings)):
            spot = rng.random(2) * self.size
            rock = spot + cv2.convexHull(rng.standard_normal((7, 2), np.float32))[:, 0] * 7
            _fill(pixels, rock, (int(grey := rng.integers(90, 190)), int(grey), int(grey)))
            buoy = (rng.random(2) * self.size).astype(int).tolist()
            cv2.circle(pixels, buoy, 5, PAINTS[rng.integers(3)], -1, cv2.LINE_AA)
        return pixels


def _fill(pixels: Bytes, outline: Floats, colour: tuple[int, int, int]) -> None:
    corners = np.rint(outline * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(pixels, [corners], colour, cv2.LINE_AA, SUBPIXEL_BITS)
