"""Writes a small file of each stored format, from drawn pictures: `python -m tests.formats.make N`.

Run it once for each new format version. The files of earlier versions stay as they are.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

import foveate
from foveate.deployments.teaching.tutor import Tutor
from foveate.operators.learning.online.corrections import Correction
from foveate.operators.learning.recipe import Recipe
from foveate.operators.picture import Picture
from foveate.operators.sinks.outbox import Outbox
from foveate.operators.tracking.notices import Event
from foveate.stream.ledger import Checkpoint, Ledger
from foveate.stream.status import Position, Tally

LAYERS = [
    {"cells": 8, "size": 6, "stride": 2, "pool": 2, "response": "normalised", "start": "hebbian"},
    {"cells": 8, "size": 3, "pool": 2, "response": "normalised", "start": "hebbian"},
    {"cells": 16, "size": 3},
]
TUNED = {"layers": LAYERS, "crop": 48, "batch": 16, "steps": 400}
CLASSIC = {"v2": {"prototypes": 16, "sizes": [4]}}
RECIPES = {
    "tuned": {"object_size": 24, "first": TUNED, "second": TUNED},
    "classic": {
        "object_size": 32,
        "first": {"v1": {"bands": 2}, "step": 4, **CLASSIC},
        "second": CLASSIC,
    },
}
SPOTS = [(30 + 60 * column, 30 + 60 * row) for row in range(2) for column in range(4)]


def picture():
    """Rings, with a cross in the last place."""
    pixels = np.full((120, 240), 90, np.uint8)
    for spot in SPOTS[:-1]:
        cv2.circle(pixels, spot, 10, 230, 3)
    return cv2.drawMarker(pixels, SPOTS[-1], 230, cv2.MARKER_CROSS, 24, 3)


def main(folder):
    cv2.imwrite(folder / "rings.png", picture())
    rows = (f"rings.png,{x - 12},{y - 12},{x + 12},{y + 12},ring\n" for x, y in SPOTS[:-1])
    (folder / "rings.csv").write_text("file,xmin,ymin,xmax,ymax,label\n" + "".join(rows))
    for name, recipe in RECIPES.items():
        foveate.train(
            folder / "rings.csv", folder / f"{name}.fov", recipe=Recipe(name=name, **recipe)
        )
    for name in ("rings.png", "rings.csv", "classic.fov.examples"):
        (folder / name).unlink()

    model, (x, y) = foveate.load(folder / "tuned.fov"), SPOTS[-1]
    tutor = Tutor(model, folder / "tuned.fov", folder / "notebook", lambda: None)
    box = (x - 12, y - 12, x + 12, y + 12)
    tutor.correct(Correction.cut(Picture.from_array(picture()), model, box, "ring"), "s")
    tutor.refit()
    tutor.close()

    ledger = Ledger(folder / "service.ledger")
    tally = Tally(taken=7, delivered=7, position=Position(2, 3))
    ledger.store("s", Checkpoint({"model": "digest"}, tally, [{"tracks": 1}], [120], "reading"))
    ledger.close()
    (folder / "service.ledger.lock").unlink()
    outbox = Outbox(folder / "outbox.sqlite", 1e6)
    outbox.add([Event({"id": "a", "type": "start"}, b"crop")])
    outbox.close()


if __name__ == "__main__":
    main(Path(__file__).with_name(sys.argv[1]))
