"""One model's line of versions: what it should learn next, and whether to publish the outcome."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from foveate.operators.cortex.model import Model
from foveate.operators.learning.examples import Example
from foveate.operators.learning.examplesfile import examples_path
from foveate.operators.learning.online.attunement import attuned
from foveate.operators.learning.online.classroom import Assignment, Classroom
from foveate.operators.learning.online.conditions import Conditions, differ, shows_a_scene
from foveate.operators.learning.online.corrections import Correction
from foveate.operators.learning.online.export import as_coco_zip
from foveate.operators.learning.online.gate import Mark, examine
from foveate.operators.learning.online.imprinting import Imprinter
from foveate.operators.learning.online.learner import Proposal, conditions_of
from foveate.operators.learning.online.notebook import Edition, Entry, Notebook
from foveate.operators.picture import Bytes, Picture

log = logging.getLogger("foveate.learning")

SAMPLES = 8
"""Of the stream's latest pictures, from which its conditions are judged."""
SETTLING_SECONDS = 10.0
"""Corrections come in bursts, so the deeper tuning waits this long after the last."""

Numbers = tuple[int, ...]


class Tutor:
    """Safe from any thread. All that it is told is in the notebook before a call returns."""

    settling = SETTLING_SECONDS

    def __init__(self, trained: Model, path: Path, folder: Path, changed: Callable[[], None]):
        self.trained = self.model = trained
        """`model` is the version that frames get now."""
        self._path, self._folder, self._changed = path, folder, changed
        self._turn = threading.RLock()
        self._edition, self._trunk = Edition(), replace(trained, imprints=None)
        self._prepared: tuple[Model, list[Example], Imprinter, Mark] | None = None
        self._admitted: dict[int, Example] = {}
        self._samples: deque[Bytes] = deque(maxlen=SAMPLES)
        self._last_picture, self._rng = b"", np.random.default_rng(0)
        self._weather = Assignment()
        self._last_told, self._epoch = -SETTLING_SECONDS, 0
        self._notebook = Notebook(folder) if folder.is_dir() else None
        self._load()
        self._attempted: tuple[Numbers, Conditions | None]
        self._attempted = self._edition.studied, self._edition.conditions

    def correct(self, correction: Correction, stream: str) -> int:
        """Store a correction, and return its id."""
        _ = self.room  # A model that cannot learn says so now.
        return self._told(lambda notebook: notebook.add(correction, stream))

    def withdraw(self, correction: int) -> None:
        self._told(lambda notebook: notebook.withdraw(correction))

    def pin(self, version: int | None) -> None:
        """Run this version, and publish no other until it is unpinned with None."""
        self._told(lambda notebook: notebook.pin(version), moves=True)

    def roll_back(self, version: int) -> None:
        """Run this version, withdraw the corrections made since, and go on learning from there."""
        self._told(lambda notebook: notebook.roll_back(version), moves=True)

    def corrections(self) -> list[Entry]:
        return self._notebook.entries() if self._notebook else []

    def correction(self, number: int) -> Correction:
        return self._open().correction(number)

    def versions(self) -> list[Edition]:
        return self._notebook.editions() if self._notebook else [Edition()]

    def refusals(self) -> Counter[str]:
        return self._notebook.refusals() if self._notebook else Counter()

    @property
    def pinned(self) -> bool:
        return self._notebook is not None and self._notebook.pinned

    def export(self) -> bytes:
        """A zip file of the corrections' pictures, with `corrections.json` in COCO's format."""
        each = ((entry.id, self.correction(entry.id)) for entry in self.corrections())
        return as_coco_zip(each, self.trained.names)

    def close(self) -> None:
        if self._notebook:
            self._notebook.close()

    @property
    def can_learn(self) -> bool:
        return examples_path(self._path).is_file()

    @cached_property
    def room(self) -> Classroom:
        return Classroom.open(self.trained, self._path)

    def observe(self, picture: Picture) -> None:
        """Take note of a stream's picture, unless it is frozen, black or static."""
        mark = picture.planes[0][::16, ::16].tobytes()
        frozen, self._last_picture = mark == self._last_picture, mark
        if not frozen:
            self.sample(picture)

    def sample(self, picture: Picture) -> None:
        if shows_a_scene(patches := self.room.sample(picture, self._rng)):
            self._samples.append(patches)
            if len(self._samples) == SAMPLES:
                self._weather = conditions_of(self.room, list(self._samples))

    def prepare(self) -> tuple[list[Example], Imprinter, Mark]:
        """Do the part of a quick refit that needs no correction, so that the next is sooner."""
        trunk, conditions = self._trunk, self._edition.conditions
        if self._prepared is None or self._prepared[0] is not trunk:
            examples, inner = self.room.under(conditions), self.room.inward(trunk)
            self._prepared = (
                trunk,
                examples,
                Imprinter.of(inner, examples),
                examine(inner, examples),
            )
        return self._prepared[1:]

    def refit(self) -> None:
        """Bring the model in line with the corrections, quickly, if it is not."""
        with self._turn:
            wanted, edition, epoch = self._wanted(), self._edition, self._epoch
            if self.pinned or wanted == edition.corrections:
                return None
        if not set(edition.studied) <= set(wanted):  # Tuning cannot be undone, only done again.
            trunk, self._attempted = attuned(self.room, edition.conditions), ((), None)
            self._publish(
                trunk,
                trunk,
                replace(edition, cause="withdrawal", corrections=(), studied=()),
                epoch,
            )
            return self.refit()
        examples, imprinter, bar = self.prepare()
        corrections = [*self.room.kept.corrections, *self._examples(wanted)]
        model, mark = imprinter(corrections, examples, bar)
        new = tuple(set(wanted) - set(edition.corrections))
        if new and (objection := mark.shortfall(bar)):
            return self._refuse(objection, new)
        cause = "correction" if new else "withdrawal"
        edition = replace(edition, cause=cause, corrections=wanted, ap50=mark.ap50)
        return self._publish(model, imprinter.trunk, edition, epoch, same_trunk=True)

    def assignment(self, adapts: bool) -> tuple[Assignment, Numbers] | None:
        """What the learner should work on, if anything, and the corrections that it covers."""
        with self._turn:
            wanted, weather = self._wanted(), self._weather
            studied, conditions = self._attempted
            if weather.conditions is None or not adapts:
                weather = Assignment(conditions=conditions if adapts else None)
            settled = time.monotonic() - self._last_told >= self.settling
            due = wanted != studied or differ(weather.conditions, conditions)
            if self.pinned or not (due and settled and wanted == self._edition.corrections):
                return None
        weather = weather if differ(weather.conditions, None) else Assignment()
        return replace(weather, corrections=self._examples(wanted)), wanted

    def consider(self, proposal: Proposal, studied: Numbers) -> None:
        """Publish what the learner has come up with, with any later corrections imprinted."""
        with self._turn:
            wanted, edition, epoch = self._wanted(), self._edition, self._epoch
        if proposal.objection:
            return self._refuse(proposal.objection)
        news = proposal.conditions or edition.conditions or studied != edition.studied
        if not news or not set(studied) <= set(wanted):
            return None
        examples, model = self.room.under(proposal.conditions), proposal.trunk
        if corrections := [*self.room.kept.corrections, *self._examples(wanted)]:
            model, mark = Imprinter.of(model, examples)(corrections, examples, proposal.mark)
            if objection := mark.shortfall(proposal.mark):
                return self._refuse(objection)
        cause = "tuning" if studied != edition.studied else "conditions"
        edition = Edition(0, None, cause, wanted, studied, proposal.conditions, proposal.mark.ap50)
        return self._publish(model, proposal.trunk, edition, epoch)

    def finished(self, assignment: Assignment, studied: Numbers) -> None:
        """The learner has done what it can, so the same is not asked of it again."""
        self._attempted = studied, assignment.conditions

    def _wanted(self) -> Numbers:
        return tuple(entry.id for entry in self.corrections() if not entry.refused)

    def _examples(self, numbers: Numbers) -> list[Example]:
        for number in set(numbers) - self._admitted.keys():
            each = self.correction(number)
            self._admitted[number] = self.room.admit(each.picture, each.labels(self.trained.names))
        return [self._admitted[number] for number in numbers]

    def _open(self) -> Notebook:
        with self._turn:
            self._notebook = self._notebook or Notebook(self._folder)
            return self._notebook

    def _told(self, change: Callable[[Notebook], int | None], moves: bool = False) -> int:
        with self._turn:
            outcome, self._last_told = change(self._open()), time.monotonic()
            if moves:
                self._epoch += 1
                self._load()
                self._attempted = self._edition.studied, self._weather.conditions
        self._changed()
        return outcome or 0

    def _refuse(self, reason: str, corrections: Numbers = ()) -> None:
        log.warning("a new version of %s was refused: %s", self.model.version, reason)
        self._open().refuse(reason, corrections)

    def _publish(
        self, model: Model, trunk: Model, edition: Edition, epoch: int, same_trunk: bool = False
    ) -> None:
        with self._turn:
            if self.pinned or epoch != self._epoch:  # A person has chosen a version meanwhile.
                return
            self._open().publish(self.room.outward(model), self.room.outward(trunk), edition)
            before = self._trunk
            self._load()
            self._trunk = before if same_trunk else self._trunk
        log.info("published %s, for %s", self.model.version, edition.cause)
        self._changed()

    def _load(self) -> None:
        self._edition = edition = self._notebook.current if self._notebook else Edition()
        self.model, self._trunk = self.trained, replace(self.trained, imprints=None)
        if self._notebook and edition.number:
            self.model, self._trunk = self._notebook.models(edition.number)
