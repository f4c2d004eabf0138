"""Sinks for text formats."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from foveate.operators.detections import Detections, Floats
from foveate.operators.frame import Result
from foveate.operators.sinks.spool import Log
from foveate.stream.protocols import State

PIXELS = "%.2f"
SCORE = "%.6f"
DEGREES = "%.8f"
SECONDS = "%.6f"


class Format(ABC):
    """How results become text: a header, records with a separator between them, and a footer."""

    header = ""
    separator = ""
    footer = ""

    @abstractmethod
    def records(self, result: Result, number: int) -> Sequence[str]:
        """`number` counts the frames and scenes before this one."""


def rows(
    detections: Detections, geometry: Floats, labels: Sequence[str]
) -> Iterator[tuple[float | str, ...]]:
    """For each object, its row of `geometry`, its score, and the text for its class."""
    named = np.array(labels, object)[detections.classes]
    return zip(*geometry.T.tolist(), detections.scores.tolist(), named.tolist(), strict=True)


def with_tracks(texts: Iterable[str], detections: Detections, joint: str) -> Iterable[str]:
    """Each object's text, followed by `joint` and its track if it has one."""
    if detections.tracks is None:
        return texts
    return (f"{text}{joint}{track}" for text, track in zip(texts, detections.tracks, strict=True))


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # A file's name need not be valid Unicode.


class TextSink:
    """A `Sink` that writes one format to a spool or a log."""

    def __init__(self, form: Format, file: Log) -> None:
        self.fingerprint = str(file.output)
        self._form, self._file = form, file
        self._results = self._records = 0

    def open(self, state: State) -> None:
        mark, self._results, self._records = state or (None, 0, 0)
        self._file.open(mark, _encode(self._form.header))

    def write(self, result: Result) -> None:
        records = self._form.records(result, self._results)
        if records:
            separator = self._form.separator
            self._file.write(_encode(separator * bool(self._records) + separator.join(records)))
        self._results += result.closes
        self._records += len(records)

    def commit(self) -> State:
        return [self._file.commit(), self._results, self._records]

    def finish(self) -> None:
        self._file.finish(_encode(self._form.footer))

    def close(self) -> None:
        self._file.close()

    def discard(self) -> None:
        self._file.discard()


class StandardOutput:
    """A `Sink` that cannot go back: after a crash, lines since the last commit come again."""

    def __init__(self, form: Format) -> None:
        self._form = form
        self._results = 0

    def open(self, state: State) -> None:
        self._results = state or 0

    def write(self, result: Result) -> None:
        sys.stdout.writelines(self._form.records(result, self._results))
        sys.stdout.flush()
        self._results += result.closes

    def commit(self) -> State:
        return self._results

    def finish(self) -> None:
        """Every line is out already."""

    def close(self) -> None:
        """The stream belongs to the program."""

    def discard(self) -> None:
        """There is no spool."""
