"""The configuration file, and the streams that it describes. docs/service.md is its reference."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from foveate.deployments.detection import make_detector
from foveate.deployments.pipeline import detection_stream
from foveate.deployments.placement import EngineName, Placement
from foveate.deployments.service.amendments import Amendments
from foveate.deployments.service.document import Document
from foveate.deployments.service.feeds import FeedSettings
from foveate.deployments.service.kinds import Place, Settings, Several
from foveate.deployments.service.sinks import AnySink, AttentionSettings, Owner
from foveate.deployments.service.sources import AnySource
from foveate.deployments.service.watching import WatchSettings
from foveate.deployments.teaching import BUDGET
from foveate.deployments.web.settings import HttpSettings
from foveate.operators.atomic import require_writable
from foveate.operators.cortex.detector import Detector
from foveate.operators.learning.online.classroom import Classroom
from foveate.operators.sources import Inputs
from foveate.operators.sources.journal import Journal
from foveate.stream import Engine, InputError, Stream

StreamName = Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")]
MAX_STREAMS = 1000


class StreamSettings(WatchSettings):
    source: AnySource
    model: Place
    sinks: Several[AnySink] = Field(min_length=1)
    threshold: float | None = Field(default=None, ge=0, le=1)
    classes: Several[str] | None = None
    second_pass: bool = True
    crop_budget: NonNegativeInt | None = None
    read_timeout: PositiveFloat | None = None
    reuse: bool = True
    learn: bool = False
    share: StreamName | None = None

    @property
    def tracked(self) -> bool:
        return any(
            [self.track, self.zones, self.lines, *(sink.needs_tracks for sink in self.sinks)]
        )


class EngineSettings(Settings):
    runner: EngineName = "ray"
    address: str | None = None
    lanes: PositiveInt | None = None
    fuse: list[list[str]] | Literal["all", "none"] | None = None
    replicas: dict[str, PositiveInt] = Field(default_factory=dict)
    stage_timeout: PositiveFloat = 60


class LearningSettings(Settings):
    budget: float = Field(default=BUDGET, gt=0, le=1)


class ServiceSettings(Settings):
    streams: dict[StreamName, StreamSettings] = Field(min_length=1, max_length=MAX_STREAMS)
    ledger: Place | None = None
    engine: EngineSettings = EngineSettings()
    http: HttpSettings = HttpSettings()
    learning: LearningSettings = LearningSettings()


@dataclass(frozen=True)
class Plan:
    """One stream's settings, with its model, source and sinks opened but not started."""

    settings: StreamSettings
    source: Inputs
    detector: Detector
    stream: Stream


@dataclass(frozen=True)
class Config:
    document: Document
    settings: ServiceSettings
    amendments: Amendments

    @classmethod
    def read(cls, path: Path, amendments: Amendments | None = None) -> Self:
        document = Document(path)
        if not isinstance(document.value, dict):
            raise document.error((), "a configuration is a mapping, with `streams:` in it")
        written = document.parse(ServiceSettings, document.value)
        amendments = amendments or Amendments.read(_ledger(written, path), document.value)
        return cls(document, document.parse(ServiceSettings, amendments.applied()), amendments)

    @property
    def ledger(self) -> Path:
        return _ledger(self.settings, self.document.path)

    def placement(self, address: str | None = None) -> Placement:
        given = self.settings.engine
        fuse = given.fuse == "all" if isinstance(given.fuse, str) else given.fuse
        return Placement(given.runner, address or given.address, given.lanes, fuse, given.replicas)

    def engine(self, address: str | None = None) -> Engine:
        with self._blaming("ledger"):
            require_writable(self.ledger)
        with self._blaming("engine"):
            return self.placement(address).engine(self.ledger, self.settings.engine.stage_timeout)

    def plans(self) -> dict[str, Plan]:
        writers: dict[Path, str] = {self.ledger.resolve(): "the ledger"}
        for name, stream in self.settings.streams.items():
            for index, sink in enumerate(stream.sinks):
                target = sink.target(Owner(name, self.ledger, stream.tracked))
                if other := writers.get(target.resolve()):
                    problem = f"{other} already writes to {target}"
                    raise self.document.error(("streams", name, "sinks", index), problem)
                writers[target.resolve()] = name
        return {name: self._plan(name, each) for name, each in self.settings.streams.items()}

    def _plan(self, name: str, settings: StreamSettings) -> Plan:
        with self._blaming("streams", name, "model"):
            detector = make_detector(
                settings.model,
                {"threshold": settings.threshold, "second_pass": settings.second_pass},
                crops=any(sink.needs_crops for sink in settings.sinks),
                attention=any(isinstance(sink, AttentionSettings) for sink in settings.sinks),
            )
        if settings.learn:
            with self._blaming("streams", name, "learn"):
                Classroom.open(detector.model, settings.model)
        with self._blaming("streams", name, "classes"):
            detector = replace(detector, classes=settings.classes, crop_budget=settings.crop_budget)
        with self._blaming("streams", name, "source"):
            if isinstance(settings.source, FeedSettings):
                source: Inputs = settings.source.feed(detector, Journal(self.ledger, name))
            else:
                source = settings.source.open(detector)
        for kind, shapes in (("zones", settings.zones), ("lines", settings.lines)):
            for key, shape in shapes.items():
                with self._blaming("streams", name, kind, key, "classes"):
                    replace(detector, classes=shape.classes)  # Refuses a class that it cannot find.
        sinks = []
        for index, sink in enumerate(settings.sinks):
            with self._blaming("streams", name, "sinks", index):
                sinks.append(sink.open(source, Owner(name, self.ledger, settings.tracked)))
        lookout = settings.lookout(name, source, detector) if settings.tracked else None
        with self._blaming("streams", name):
            stream = detection_stream(
                name,
                source,
                detector,
                sinks,
                tracking=lookout,
                ignore=settings.ignore,
                reuse=settings.reuse,
            )
        return Plan(settings, source, detector, replace(stream, read_timeout=settings.read_timeout))

    @contextmanager
    def _blaming(self, *keys: str | int) -> Iterator[None]:
        try:
            yield
        except (InputError, ValueError) as error:
            raise self.document.error(keys, error) from None


def _ledger(settings: ServiceSettings, config: Path) -> Path:
    return settings.ledger or config.with_suffix(".ledger")
