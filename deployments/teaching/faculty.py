"""The threads that keep tutors at work beside an engine, and broadcast what they publish."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self, TypeAlias

from foveate.deployments.teaching import BUDGET
from foveate.deployments.teaching.tutor import Numbers, Tutor
from foveate.operators.cortex.detector import Detector
from foveate.operators.learning.online.classroom import Assignment
from foveate.operators.learning.online.doubts import Doubts
from foveate.operators.learning.online.learner import Learner
from foveate.stream import Engine

log = logging.getLogger("foveate.learning")

SAMPLE_SECONDS = 1.0
Wish: TypeAlias = Literal["doubts", "readiness", "attention", "crops"]
WISH_SECONDS = {"doubts": 600.0, "readiness": 60.0, "attention": 3.0, "crops": 10.0}
RETRY_SECONDS = 5.0


@dataclass
class Pupil:
    """A stream, as learning sees it."""

    detector: Detector
    tutor: Tutor
    adapts: bool
    doubts: Doubts = field(default_factory=Doubts)
    _wishes: dict[Wish, float] = field(default_factory=dict)

    def wish(self, what: Wish) -> None:
        """Ask for extra work, which stops soon after the asking does."""
        self._wishes[what] = time.monotonic() + WISH_SECONDS[what]

    def gives(self, what: Wish) -> bool:
        return time.monotonic() < self._wishes.get(what, 0)

    @property
    def present(self) -> Detector:
        return replace(
            self.detector,
            model=self.tutor.model,
            keep_attention=self.detector.keep_attention or self.gives("attention"),
            keep_crops=self.detector.keep_crops or self.gives("crops"),
        )


class Faculty:
    """Streams of one group share a tutor. Its notebook is a folder inside `folder`."""

    def __init__(self, engine: Engine, folder: Path, budget: float = BUDGET) -> None:
        self.pupils: dict[str, Pupil] = {}
        self.studying: Tutor | None = None
        self._engine, self._folder, self._budget = engine, folder, budget
        self._tutors: dict[str, Tutor] = {}
        self._turn, self._publishing = threading.RLock(), threading.Lock()
        self._news, self._closing = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=self._keep_at, args=each, name="foveate learning", daemon=True)
            for each in [(self._refit, self._news), (self._sample, None), (self._study, None)]
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._news.set()
        for thread in self._threads:
            thread.join()
        for tutor in self._tutors.values():
            tutor.close()

    def enrol(
        self, name: str, detector: Detector, path: Path, group: str, adapts: bool
    ) -> Detector:
        """`detector` has the model in `path`. Returns it with the latest version of that model."""
        key = f"{group}-{detector.version}"
        with self._turn:
            if key not in self._tutors:
                self._tutors[key] = Tutor(detector.model, path, self._folder / key, self._changed)
            earlier = self.pupils.get(name)
            pupil = Pupil(detector, self._tutors[key], adapts)
            if earlier and earlier.tutor is pupil.tutor:
                pupil = replace(earlier, detector=detector, adapts=adapts)
            self.pupils = self.pupils | {name: pupil}
        return pupil.present

    def dismiss(self, name: str) -> None:
        with self._turn:
            self.pupils = {key: pupil for key, pupil in self.pupils.items() if key != name}

    def broadcast(self) -> None:
        """Give each stream its tutor's present version."""
        with self._turn:
            for name, pupil in self.pupils.items():
                with suppress(KeyError):  # It has yet to start, and `broadcast` follows that.
                    self._engine.set_model(name, pupil.present)

    def study(self, tutor: Tutor, budget: float) -> None:
        """Have the learner do what is due for this tutor."""
        adapts = any(each.adapts for each in self.pupils.values() if each.tutor is tutor)
        if not self._closing.is_set() and (due := tutor.assignment(adapts)):
            self.studying = tutor
            try:
                self._see_through(tutor, *due, budget)
            finally:
                self.studying = None

    def _changed(self) -> None:
        self.broadcast()
        self._news.set()

    def _tutors_in_use(self) -> list[Tutor]:
        return list(dict.fromkeys(pupil.tutor for pupil in self.pupils.values()))

    def _keep_at(self, work: Callable[[], None], bell: threading.Event | None) -> None:
        while not self._closing.is_set():
            try:
                work()
            except Exception as error:
                if not self._closing.wait(RETRY_SECONDS):
                    log.warning("learning failed: %s; trying again", error)
            (bell or self._closing).wait(SAMPLE_SECONDS)

    def _refit(self) -> None:
        self._news.clear()
        for tutor in self._tutors_in_use():
            with self._publishing:
                tutor.refit()
        for pupil in self.pupils.values():
            if pupil.gives("readiness") and pupil.tutor.can_learn and not self._news.is_set():
                pupil.tutor.prepare()

    def _sample(self) -> None:
        self.broadcast()  # Wishes run out.
        for name, pupil in self.pupils.items():
            if (pupil.adapts or pupil.gives("doubts")) and not self._closing.is_set():
                frame = None
                with suppress(KeyError):
                    frame = self._engine.glimpse(name, SAMPLE_SECONDS)
                started = time.monotonic()
                if frame and not frame.blank and pupil.adapts:
                    pupil.tutor.observe(frame.picture)
                if frame and not frame.blank and pupil.gives("doubts"):
                    pupil.doubts.consider(frame, pupil.tutor.model)
                self._rest(started, self._budget / 4)

    def _study(self) -> None:
        for tutor in self._tutors_in_use():
            self.study(tutor, self._budget)

    def _see_through(
        self, tutor: Tutor, assignment: Assignment, studied: Numbers, budget: float
    ) -> None:
        room = replace(tutor.room)  # Without what it has cached.
        self._engine.consult(
            Learner, "learner", "begin", room, assignment, room.inward(tutor.model)
        )
        done = False
        while not (done or self._closing.is_set()):
            started = time.monotonic()
            proposal, done = self._engine.consult(Learner, "learner", "advance")
            if proposal:
                with self._publishing:
                    tutor.consider(proposal, studied)
            self._rest(started, budget)
        tutor.finished(assignment, studied)

    def _rest(self, started: float, share: float) -> None:
        self._closing.wait((time.monotonic() - started) * (1 / share - 1))
