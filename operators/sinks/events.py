"""Events on disk: a line for each, and a crop for each."""

import json
import re
from pathlib import Path

from foveate.operators.atomic import write_whole, writing
from foveate.operators.sinks.retention import Limits, Retention
from foveate.operators.sinks.spool import Log
from foveate.operators.tracking.notices import ID_DIGITS, Event
from foveate.stream.protocols import Notice, State

_CROP_NAME = re.compile(rf"[0-9a-f]{{{ID_DIGITS}}}\.jpg")


class EventLog:
    """A `Sink` of JSON lines."""

    takes_notices = True

    def __init__(self, file: Log) -> None:
        self.fingerprint = str(file.output)
        self._file = file

    def open(self, state: State) -> None:
        self._file.open(state, header=b"")

    def write(self, notice: Notice) -> None:
        if isinstance(notice, Event):
            self._file.write(json.dumps(notice.fields).encode() + b"\n")

    def commit(self) -> State:
        return self._file.commit()

    def finish(self) -> None:
        """Every line is in its place already."""

    def close(self) -> None:
        self._file.close()


class EventCrops:
    """A `Sink` that saves each event's crop under the event's id."""

    takes_notices = True

    def __init__(self, folder: Path, limits: Limits) -> None:
        self.fingerprint = str(folder.resolve())
        self._folder, self._limits = folder, limits

    def open(self, state: State) -> None:
        self._uncommitted: list[Event] = []
        with writing(self._folder):
            self._folder.mkdir(exist_ok=True)
            self._retention = Retention(self._folder, _CROP_NAME, self._limits)

    def write(self, notice: Notice) -> None:
        if isinstance(notice, Event):
            self._uncommitted.append(notice)

    def commit(self) -> State:
        with writing(self._folder):
            for event in self._uncommitted:
                if event.crop:
                    write_whole(path := self._folder / f"{event.fields['id']}.jpg", event.crop)
                    self._retention.add(path)
            self._retention.enforce()
        self._uncommitted = []

    def finish(self) -> None:
        """Every crop is in its place already."""

    def close(self) -> None:
        """Nothing is held open."""
