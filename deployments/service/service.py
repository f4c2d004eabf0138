"""Running streams, and all that can be done to them while they run."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from numpy.typing import NDArray

from foveate.deployments.service.config import Config, Plan
from foveate.deployments.service.monitor import Monitor
from foveate.deployments.teaching.faculty import Faculty, Pupil
from foveate.deployments.teaching.tutor import Tutor
from foveate.operators.cortex.detector import Detector
from foveate.operators.learning.online.corrections import Box, Correction
from foveate.operators.picture import Picture
from foveate.stream import Engine, InputError

log = logging.getLogger("foveate.service")

ENDED = ("finished", "failed")
FRAME_PATIENCE = 5.0
_OF_THE_MODEL = {"model", "threshold", "classes", "second_pass", "crop_budget", "learn", "share"}


class Service:
    """Safe from any thread."""

    port: int
    """Of its dashboard."""

    def __init__(self, engine: Engine, config: Config, faculty: Faculty) -> None:
        self.engine, self.config, self.faculty = engine, config, faculty
        self.plans: dict[str, Plan] = {}
        self.monitors: dict[str, Monitor] = {}
        self._phases: dict[str, str] = {}
        self._turn = threading.RLock()

    def pupil(self, stream: str) -> Pupil:
        if stream not in self.faculty.pupils:
            raise InputError(f"no stream is called {stream!r}")
        return self.faculty.pupils[stream]

    def tutor(self, stream: str) -> Tutor:
        """Lists and withdraws a stream's corrections; lists, pins and rolls back its versions."""
        return self.pupil(stream).tutor

    def correct(
        self,
        stream: str,
        box: Box,
        label: str | None = None,
        *,
        instead_of: Box | None = None,
        frame: Picture | NDArray[Any] | None = None,
    ) -> int:
        """Say that `box` holds a `label`, or nothing. Returns the id of the stored correction.

        `instead_of` is a detection that had the wrong box. `frame` is by default the stream's next.
        """
        tutor = self.tutor(stream)
        if frame is None:
            if not (taken := self.engine.glimpse(stream, FRAME_PATIENCE)):
                raise InputError(f"{stream} gives no frames at present")
            frame = taken.picture
        picture = frame if isinstance(frame, Picture) else Picture.from_array(frame)
        tutor.model.require_planes(len(picture.planes), "the frame")
        return tutor.correct(Correction.cut(picture, tutor.model, box, label, instead_of), stream)

    def amend(self, stream: str, **settings: Any) -> None:
        """Change a live stream's `model`, `classes`, `threshold`, `zones` or `lines`."""
        if others := settings.keys() - {"model", "classes", "threshold", "zones", "lines"}:
            raise InputError(f"{min(others)} can be changed only in the configuration file")
        with self._turn:
            self.pupil(stream)
            if not self.plans[stream].source.live:
                raise InputError(f"{stream} is not live, and its output must not change half-way")
            amendments = self.config.amendments.adding(
                stream, json.loads(json.dumps(settings, default=str))
            )
            config = Config.read(self.config.document.path, amendments)
            plans = config.plans()
            amendments.save()
            self.apply(config, plans)

    def reload(self) -> None:
        """Take up the file as it is now, or none of it if any of it is wrong."""
        with self._turn:
            try:
                config = Config.read(self.config.document.path)
                plans = config.plans()
            except InputError as error:
                log.error("not reloaded: %s", error)
                return
            for key in ("engine", "ledger", "http", "learning"):
                if getattr(config.settings, key) != getattr(self.config.settings, key):
                    log.warning("the change to `%s` takes a restart", key)
            self.apply(config, plans)
        log.info("reloaded")

    def apply(self, config: Config, plans: dict[str, Plan]) -> None:
        """Touch only the streams that differ."""
        engine, statuses = self.engine, self.engine.status().streams
        for name, old in self.plans.items():
            new = plans.get(name)
            if new is None or statuses[name].phase == "failed" or _needs_restart(old, new):
                engine.remove(name)
                self._phases.pop(name, None)
                log.info("%s: stopped", name, extra={"stream": name})
            elif new.detector.fingerprint != old.detector.fingerprint:
                version = new.detector.version
                log.info("%s: now uses model %s", name, version, extra={"stream": name})
            if new is None:
                self.faculty.dismiss(name)
                del self.monitors[name]
        # Only now, since a new stream may take over the outputs of one that has just gone.
        running = engine.status().streams
        for name, plan in plans.items():
            self._enrol(name, plan, start=name not in running)
        self.config, self.plans = config, plans
        self.faculty.broadcast()

    def watch(self) -> bool:
        """Log each stream's changes of phase, and say whether all streams have ended."""
        with self._turn:
            streams = self.engine.status().streams
        for name, stream in streams.items():
            if self._phases.get(name) != stream.phase:
                self._phases[name] = stream.phase
                counts = {
                    key: getattr(stream.tally, key) for key in ("delivered", "dropped", "failed")
                }
                log.info("%s: %s", name, stream.phase, extra={"stream": name, **counts})
        return all(stream.phase in ENDED for stream in streams.values())

    def _enrol(self, name: str, plan: Plan, start: bool) -> None:
        stream, settings = plan.stream, plan.settings
        trained = cast(Detector, stream.model)
        latest = self.faculty.enrol(
            name, trained, settings.model, settings.share or name, settings.learn
        )
        if start:
            monitor = self.monitors[name] = Monitor()
            operators = [monitor.meter, *stream.operators, monitor]
            sinks = [*stream.sinks, monitor.notices]
            watched = replace(stream, operators=operators, sinks=sinks)
            self.engine.add(replace(watched, model=latest, lineage=trained.fingerprint))


@contextmanager
def open_service(config: Config, plans: dict[str, Plan], engine: Engine) -> Iterator[Service]:
    folder, budget = config.ledger.with_suffix(".learning"), config.settings.learning.budget
    with engine, Faculty(engine, folder, budget) as faculty:
        service = Service(engine, config, faculty)
        service.apply(config, plans)
        try:
            yield service
        finally:
            engine.drain()
            service.watch()


def _needs_restart(old: Plan, new: Plan) -> bool:
    """A live stream can change its model between two frames. A finite one's ledger must agree."""
    changed = {key for key, value in new.settings if value != getattr(old.settings, key)}
    if not new.source.live and new.detector.fingerprint != old.detector.fingerprint:
        return True
    if new.settings.tracked and new.detector.threshold != old.detector.threshold:
        return True  # The tracker holds the threshold, since the stages give it weaker detections.
    return bool(changed - _OF_THE_MODEL)
