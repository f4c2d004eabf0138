import cv2
import numpy as np


def shapes(count, seed=0):
    """Grey pictures of rings and of crosses in turn, anywhere on a mottled ground."""
    rng, pictures = np.random.default_rng(seed), []
    for index in range(count):
        picture = cv2.resize(rng.integers(90, 130, (9, 11), dtype=np.uint8), (88, 72))
        middle, radius = rng.integers(28, 44, 2), int(rng.integers(12, 20))
        if index % 2:
            cv2.drawMarker(picture, middle, 230, cv2.MARKER_CROSS, 2 * radius, 3)
        else:
            cv2.circle(picture, middle, radius, 230, 3)
        pictures.append(picture)
    return pictures, [("ring", "cross")[index % 2] for index in range(count)]


def write_shapes(folder, count, seed=0):
    for index, (picture, kind) in enumerate(zip(*shapes(count, seed), strict=True)):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(folder / kind / f"{index}.png", picture)
    return folder
