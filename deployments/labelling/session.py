"""One input being labelled, and the models that are trained on it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import yaml

from foveate.deployments.labelling import sheets
from foveate.deployments.labelling.sheets import Marked, Sheet
from foveate.deployments.models import Location, load
from foveate.deployments.pipeline import see
from foveate.deployments.scenes import viewing_for
from foveate.deployments.snapshots import snapshot
from foveate.operators.atomic import require_writable, write_whole
from foveate.operators.cortex.detector import Detector
from foveate.operators.detections import Detections, extents, iou
from foveate.operators.learning.online.corrections import LEAST_SIDE, Box
from foveate.operators.sources.formats import is_video
from foveate.operators.sources.listing import list_files
from foveate.operators.sources.pictures import open_scene
from foveate.operators.sources.scene import Scene
from foveate.operators.sources.view import View
from foveate.operators.urls import is_url
from foveate.stream.protocols import InputError

LARGEST_PROPOSED = 4096
"""The side of the largest window in which objects are proposed."""
ALREADY_MARKED = 0.3
CAMERA_VARIABLE = "FOVEATE_CAMERA"


class Session:
    """The model and its configuration are kept beside the labels, under the same name."""

    def __init__(
        self, source: Location, output: Location | None = None, recipe: Location = "tuned"
    ):
        self.source, self._recipe = str(source), recipe
        self.progress: float | None = None
        """The share of a training that is done, while one runs."""
        self.notes: list[str] = []
        self.starting, self._turn = threading.Lock(), threading.RLock()
        self._open = lru_cache(maxsize=2)(open_scene)
        paths = self._pictures(Path(output).parent if output else Path())
        self.on_map = open_scene(paths[0]).georeference is not None
        self.output = Path(output or f"labels.{'geojson' if self.on_map else 'json'}")
        if self.output.suffix.lower() not in (".json", *[".geojson"] * self.on_map):
            raise InputError(f"{self.output}: labels go in a .json file, or for a map a .geojson")
        self.on_map = self.output.suffix.lower() == ".geojson"
        for path in paths if self.on_map else ():
            if open_scene(path).georeference is None:
                raise InputError(f"{path}: has no place on the map, so save the labels as .json")
        require_writable(self.output)
        self.sheets = sheets.load([Sheet(path) for path in paths], self.output)
        self._model_path = self.output.with_suffix(".fov")
        self.model = load(self._model_path) if self._model_path.is_file() else None

    @contextmanager
    def reading(self, sheet: Sheet) -> Iterator[Scene]:
        with self._turn:
            yield self._open(sheet.path)

    def mark(self, sheet: Sheet, objects: list[Marked] | None) -> None:
        with self.reading(sheet) as scene:
            boxes = np.reshape([each.box for each in objects or ()], (-1, 4))
            if not (extents(boxes.clip(0, scene.size * 2)) >= LEAST_SIDE).all():
                raise InputError("a box is x0, y0, x1, y1, and lies on its picture")
            changed = [
                replace(each, objects=objects) if each is sheet else each for each in self.sheets
            ]
            sheets.save(changed, self.output)
            sheet.objects = objects

    def train(self, overhead: bool) -> None:
        """Start a training in the background."""
        with self._turn:
            if self.progress is not None or not any(sheet.objects for sheet in self.sheets):
                raise InputError("training needs some boxes, and one runs at a time")
            self.progress, self.notes = 0.0, []
        threading.Thread(target=self._train, args=[overhead], daemon=True).start()

    def propose(self, sheet: Sheet, window: Box) -> Detections:
        if (model := self.model) is None:
            raise InputError("there is no model yet")
        viewing = viewing_for(model)
        view = View(open_scene(sheet.path, viewing), viewing, sheet.path)
        edges = (np.array(window) / (view.scale * 2)).clip(0, view.size * 2)
        middle, half = (edges[:2] + edges[2:]) / 2, np.minimum(extents(edges), LARGEST_PROPOSED) / 2
        x0, y0, x1, y1 = np.r_[middle - half, middle + half].astype(int).tolist()
        if x1 <= x0 or y1 <= y0:
            return Detections.empty(model.names)
        found = see(view.read((x0, y0, x1, y1)), Detector(model, model.threshold)).detections
        found = replace(found, boxes=(found.boxes + (x0, y0) * 2) * (view.scale * 2))
        marked = np.reshape([each.box for each in sheet.objects or ()], (-1, 4))
        new = iou(found.boxes[:, None], marked).max(axis=1, initial=0) < ALREADY_MARKED
        return found[new & (extents(found.boxes) > LEAST_SIDE).all(axis=1)]

    def configuration(self) -> Path:
        """A file for `foveate run`. One that is there already is left as it is."""
        if self.model is None:
            raise InputError("there is no model yet")
        path, source = self.output.with_suffix(".yaml"), self.source
        if is_url(source):  # It may hold a password, which no file should.
            os.environ[CAMERA_VARIABLE] = source
            kind = {"camera": f"${{{CAMERA_VARIABLE}}}"}
        else:
            name = str(Path(source).resolve()).replace("$", "$$")
            kind = {"replay" if is_video(Path(source)) else "files": name}
        sink = f"{self.output.stem}-found.{'gpkg' if self.on_map else 'jsonl'}"
        stream = {"source": kind, "model": self._model_path.name, "sinks": [sink]}
        if not path.exists():
            write_whole(path, yaml.safe_dump({"streams": {"main": stream}}).encode())
        return path

    def _pictures(self, folder: Path) -> list[Path]:
        source = self.source
        if is_url(source) or is_video(Path(source)):
            frames = folder / f"{'camera' if is_url(source) else Path(source).stem}-frames"
            if not any(frames.glob("*.jpg")):
                snapshot(source, frames)
            source = str(frames)
        paths = [file.path for file in list_files(Path(source)) if not is_video(file.path)]
        if not paths:
            raise InputError(f"{source}: holds no pictures; name one video at a time")
        return paths

    def _train(self, overhead: bool) -> None:
        from foveate.deployments.training import train

        def advance(share: float) -> None:
            self.progress = (self.progress or 0) + share

        try:
            self.model = model = train(
                self.output,
                self._model_path,
                overhead=overhead,
                recipe=self._recipe,
                images=self.source if self.on_map else None,
                note=self.notes.append,
                progress=advance,
            )
            if estimate := model.estimate:
                self.notes.append(
                    f"Precision {estimate.precision:.2f}, recall {estimate.recall:.2f}."
                )
        except InputError as error:
            self.notes.append(f"Error: {error}")
        finally:
            self.progress = None
