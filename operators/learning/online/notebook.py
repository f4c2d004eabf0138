"""What one model has been taught, on disk: its corrections, and the versions that came of them."""

import json
import secrets
import time
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from foveate.operators.atomic import writing
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.modelfile import load_model, save_model
from foveate.operators.database import Database
from foveate.operators.learning.online.conditions import Conditions
from foveate.operators.learning.online.corrections import Correction
from foveate.operators.picture import Picture
from foveate.operators.plain import tupled
from foveate.stream.protocols import InputError, Version

KEPT_VERSIONS = 20
MOST_CORRECTIONS = 5000


@dataclass(frozen=True)
class Entry:
    """A correction as it is listed."""

    id: int
    time: float
    stream: str
    label: str | None
    refused: str | None
    """Why the gate keeps it out of the model."""


@dataclass(frozen=True)
class Edition:
    """How a version came about. Number 0 is the model as trained."""

    number: int = 0
    time: float | None = None
    cause: str = "training"
    corrections: tuple[int, ...] = ()
    studied: tuple[int, ...] = ()
    """The corrections that its layers were tuned on. The others are only imprinted."""
    conditions: Conditions | None = None
    ap50: float | None = None
    """At the gate."""


class Notebook(Database):
    """A folder: `notebook.sqlite`, and for each version `N.fov` and the same without imprints."""

    KIND, MARK, FORMAT = "notebook", b"FovN", 1
    SCHEMA = """
        CREATE TABLE corrections (
            id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, stream TEXT, label TEXT, refused TEXT,
            withdrawn INTEGER DEFAULT 0, boxes TEXT, planes INTEGER, png BLOB
        );
        CREATE TABLE versions (number INTEGER PRIMARY KEY AUTOINCREMENT, edition TEXT);
        CREATE TABLE refusals (reason TEXT PRIMARY KEY, count INTEGER);
        CREATE TABLE state AS SELECT NULL AS branch, 0 AS current, 0 AS pinned;
    """

    def __init__(self, folder: Path) -> None:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        super().__init__(folder / "notebook.sqlite")
        # Two notebooks of one model must never give the same name to different versions.
        self._rows("UPDATE state SET branch = ? WHERE branch IS NULL", secrets.token_hex(2))

    def add(self, correction: Correction, stream: str) -> int:
        if len(self.entries()) >= MOST_CORRECTIONS:
            raise InputError(
                f"there are {MOST_CORRECTIONS} corrections: export them and train anew"
            )
        planes = correction.picture.planes
        png = cv2.imencode(".png", np.vstack(planes))[1].tobytes()
        boxes = json.dumps([correction.box, correction.instead_of])
        query = """INSERT INTO corrections (time, stream, label, boxes, planes, png)
            VALUES (?, ?, ?, ?, ?, ?) RETURNING id"""
        values = time.time(), stream, correction.label, boxes, len(planes), png
        return int(self._rows(query, *values)[0][0])

    def correction(self, number: int) -> Correction:
        query = "SELECT label, boxes, planes, png FROM corrections WHERE id = ?"
        if not (rows := self._rows(query, number)):
            raise InputError(f"there is no correction {number}")
        label, boxes, planes, png = rows[0]
        pixels = np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE))
        box, instead_of = (each and tuple(each) for each in json.loads(boxes))
        return Correction(Picture(tuple(np.split(pixels, planes))), box, label, instead_of)

    def entries(self) -> list[Entry]:
        query = "SELECT id, time, stream, label, refused FROM corrections WHERE NOT withdrawn"
        return [Entry(*row) for row in self._rows(query)]

    def withdraw(self, number: int) -> None:
        if not self._rows("UPDATE corrections SET withdrawn = 1 WHERE id = ? RETURNING 1", number):
            raise InputError(f"there is no correction {number}")

    def refuse(self, reason: str, corrections: tuple[int, ...] = ()) -> None:
        self._rows(
            "INSERT INTO refusals VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1", reason
        )
        for number in corrections:
            self._rows("UPDATE corrections SET refused = ? WHERE id = ?", reason, number)

    def refusals(self) -> Counter[str]:
        return Counter(dict(self._rows("SELECT * FROM refusals")))

    def editions(self) -> list[Edition]:
        stored = [
            tupled(json.loads(text)) for (text,) in self._rows("SELECT edition FROM versions")
        ]
        for fields in stored:
            fields["conditions"] = fields["conditions"] and Conditions(**fields["conditions"])
        return [Edition(), *(Edition(**fields) for fields in stored)]

    def edition(self, number: int) -> Edition:
        for edition in self.editions():
            if edition.number == number:
                return edition
        raise InputError(f"there is no version {number}; the last {KEPT_VERSIONS} are kept")

    @property
    def current(self) -> Edition:
        return self.edition(self._one("SELECT current FROM state"))

    @property
    def pinned(self) -> bool:
        return bool(self._one("SELECT pinned FROM state"))

    def models(self, number: int) -> tuple[Model, Model]:
        """A version, and its trunk."""
        model, trunk = map(load_model, self._files(number))
        return model, trunk

    def publish(self, model: Model, trunk: Model, edition: Edition) -> None:
        """Keep a new version, named after the trained model's lineage, and make it current."""
        ((branch,),) = self._rows("SELECT branch FROM state")
        number = 1 + self._one("SELECT ifnull(max(number), 0) FROM versions")
        version = Version(f"{model.version.lineage.partition('-')[0]}-{branch}", number)
        for each, path in zip((model, trunk), self._files(number), strict=True):
            save_model(replace(each, version=version), path)
        text = json.dumps(asdict(replace(edition, number=number, time=time.time())))
        with self._access(), self._database:
            self._database.execute("INSERT INTO versions VALUES (?, ?)", [number, text])
            self._database.execute("UPDATE state SET current = ?", [number])
        query = "DELETE FROM versions WHERE number <= ? RETURNING number"
        for (old,) in self._rows(query, number - KEPT_VERSIONS):
            for path in self._files(old):
                path.unlink(missing_ok=True)

    def pin(self, number: int | None) -> None:
        chosen = self.current if number is None else self.edition(number)
        self._rows("UPDATE state SET current = ?, pinned = ?", chosen.number, number is not None)

    def roll_back(self, number: int) -> None:
        """Go back to a version, and to just the corrections that it had."""
        had = json.dumps(self.edition(number).corrections)
        with self._access(), self._database:
            self._database.execute(
                "UPDATE corrections SET withdrawn = id NOT IN (SELECT value FROM json_each(?))",
                [had],
            )
            self._database.execute("UPDATE state SET current = ?, pinned = 0", [number])

    def _files(self, number: int) -> tuple[Path, Path]:
        return self.path.with_name(f"{number}.fov"), self.path.with_name(f"{number}.trunk.fov")
