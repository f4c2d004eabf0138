"""Does a motion channel in the retina help? `python -m benchmarks.motion`

The channel is a fourth plane: the change in brightness since the frame before. Models are trained
without it, with it, and with each frame twice: as it is, and stopped. "Stopped" is the same frame
with no change in the plane, which is what an object that stands still gives.
"""

import json
import warnings
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning

import foveate
from benchmarks.common import TASKS, WORK, begin, print_table, shipped_model
from benchmarks.footage import PETS, frames_of
from foveate.operators.picture import GREY, Bytes

TASK = TASKS["campus_people"]


def changes() -> list[Bytes]:
    lumas = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for _, rgb in frames_of(PETS)]
    pairs = zip([lumas[1], *lumas], lumas, strict=False)  # The first frame has only a later one.
    return [cv2.addWeighted(now, 1, before, -1, GREY) for before, now in pairs]


def with_planes(split: str, name: str, *versions: list[Bytes]) -> Path:
    """A copy of the task's labels, with each picture once for each version of the fourth band."""
    labels, folder = json.loads(TASK.path(split).read_text()), WORK / "motion" / name
    folder.mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for planes, image in product(versions, labels["images"]):
        path, number = TASK.path(split).parent / image["file_name"], len(images)
        plane = planes[int(path.stem.removeprefix("frame_"))]
        bands = np.dstack([cv2.imread(str(path))[..., ::-1], plane]).transpose(2, 0, 1)
        shape = {"count": 4, "height": bands.shape[1], "width": bands.shape[2], "dtype": "uint8"}
        with rasterio.open(folder / f"{number}.tif", "w", alpha="unspecified", **shape) as file:
            file.write(bands)
        images.append(image | {"id": number, "file_name": f"{number}.tif"})
        for box in labels["annotations"]:
            if box["image_id"] == image["id"]:
                annotations.append(box | {"id": len(annotations), "image_id": number})
    labels |= {"images": images, "annotations": annotations}
    (folder / "labels.json").write_text(json.dumps(labels))
    return folder / "labels.json"


def main() -> None:
    begin()
    warnings.simplefilter("ignore", NotGeoreferencedWarning)
    moving = changes()
    still = [np.full_like(moving[0], GREY)] * len(moving)
    cases = [("no motion channel", "either", shipped_model(TASK), TASK.path("test"))]
    for name, versions in {"motion": [moving], "motion-and-stopped": [moving, still]}.items():
        model = WORK / f"{name}-{TASK.name}-0.fov"
        if not model.exists():
            foveate.train(with_planes("train", name, *versions), model)
        assert foveate.info(model)["bands"] == 4
        for state, planes in {"moving": moving, "stopped": still}.items():
            cases.append((name, state, model, with_planes("test", state, planes)))
    rows = []
    for name, state, model, labels in cases:
        figures = foveate.evaluate(model, labels)["classes"]["person"]
        rows.append([name, state, *(figures[key] for key in ("ap50", "precision", "recall", "f1"))])
    print_table(["trained with", "objects", "AP50", "precision", "recall", "F1"], rows)


if __name__ == "__main__":
    main()
