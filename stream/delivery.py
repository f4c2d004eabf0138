"""The ordered end of a stream: operators, sinks and checkpoints. All of it may block."""

import hashlib
import logging
import pickle
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from foveate.stream.description import Stream
from foveate.stream.faults import EngineError, delays, describe
from foveate.stream.ledger import Checkpoint, Ledger
from foveate.stream.protocols import InputError, Notice, Operator, Sink, State
from foveate.stream.status import Tally

log = logging.getLogger(__name__)

_LIVE = "live"


class Retrier:
    """In a service, repeats a failing step until it works. In a one-shot run, raises its error."""

    def __init__(self, stream: str, persistent: bool) -> None:
        self.persistent = persistent
        self.abandoned = threading.Event()
        self.trouble: str | None = None
        self.retries = 0
        self._stream = stream

    def __call__(self, step: Callable[[], object]) -> None:
        waits = delays()
        while not self.abandoned.is_set():
            try:
                step()
            except Exception as error:
                self._handle(error)
                self.abandoned.wait(next(waits))
            else:
                self.trouble = None
                return
        raise EngineError(f"{self._stream}: stopped")

    def _handle(self, error: Exception) -> None:
        if isinstance(error, OSError) and error.strerror:
            error = InputError(f"{error.filename or self._stream}: cannot write: {error.strerror}")
        if not self.persistent:
            raise error
        self.retries += 1
        if self.trouble != (reason := describe(error)):
            log.warning(
                "%s: %s; trying again", self._stream, reason, extra={"stream": self._stream}
            )
        self.trouble = reason


class _Outlet:
    """A sink that, after a failure, is taken back to its last commit and given the rest again."""

    def __init__(self, sink: Sink, state: State, retry: Retrier) -> None:
        self.state = state
        self._sink = sink
        self._retry = retry
        self._uncommitted: list[Any] = []
        self._open = False

    def open(self) -> None:
        self._do(lambda: None)

    def write(self, result: Any) -> None:
        if isinstance(result, Notice) != getattr(self._sink, "takes_notices", False):
            return
        self._do(partial(self._sink.write, result))
        if self._retry.persistent:
            self._uncommitted.append(result)

    def commit(self) -> None:
        self._do(lambda: setattr(self, "state", self._sink.commit()))
        self._uncommitted.clear()

    def confirm(self) -> None:
        if confirm := getattr(self._sink, "confirm", None):
            self._do(confirm)

    def finish(self) -> None:
        self._do(self._sink.finish)

    def close(self) -> None:
        if self._open:
            self._open = False
            with suppress(Exception):  # All that matters was committed, or has already failed.
                self._sink.close()

    def _do(self, step: Callable[[], object]) -> None:
        self._retry(partial(self._attempt, step))

    def _attempt(self, step: Callable[[], object]) -> None:
        try:
            if not self._open:
                self._open = True
                self._sink.open(self.state)
                for result in self._uncommitted:
                    self._sink.write(result)
            step()
        except Exception:
            self.close()
            raise


class Delivery:
    def __init__(self, stream: Stream, ledger: Ledger | None, persistent: bool) -> None:
        self.retry = Retrier(stream.name, persistent)
        self.has_news = False
        """Whether a notice, or anything that no item brought about, is waiting for a commit."""
        self._stream = stream
        self._ledger = ledger
        self._outlets: list[_Outlet] = []
        self._fingerprints: dict[str, str] = {}

    def open(self, model: str) -> Checkpoint:
        """Take the operators and sinks back to the last checkpoint, and return it."""
        stream = self._stream
        fresh = [None] * len(stream.operators), [None] * len(stream.sinks)
        checkpoint = Checkpoint({}, Tally(), *fresh, progress="reading")
        if self._ledger is not None:
            self._fingerprints = _fingerprints(stream)
            if saved := self._ledger.load(stream.name):
                self._refuse_changes(saved, model, self._ledger)
                checkpoint = replace(
                    saved,
                    operators=self._carried_over(saved, "list of operators", saved.operators),
                    sinks=self._carried_over(saved, "list of sinks", saved.sinks),
                )
        if checkpoint.progress != "published":
            for operator, state in zip(stream.operators, checkpoint.operators, strict=True):
                operator.restore(state)
            for sink, state in zip(stream.sinks, checkpoint.sinks, strict=True):
                self._outlets.append(outlet := _Outlet(sink, state, self.retry))
                outlet.open()
        if self._ledger is not None and saved is None:
            # Without a place to go back to, a log would keep what it wrote before an early crash.
            self.commit(checkpoint.tally, model)
        return checkpoint

    def write(self, message: bytes) -> None:
        self._emit([pickle.loads(message)], self._stream.operators)

    def prompt(self, method: str, *args: object) -> None:
        """Call a method of each operator that has it, and pass on what it gives."""
        operators = self._stream.operators
        for turn, operator in enumerate(operators, start=1):
            if hasattr(operator, method):
                given = list(getattr(operator, method)(*args))
                self.has_news |= bool(given)
                self._emit(given, operators[turn:])

    def commit(self, tally: Tally, model: str) -> None:
        self._store(self._checkpoint(tally, model))

    def conclude(self, tally: Tally, model: str) -> Checkpoint:
        """Write what the operators still hold, and commit for the last time."""
        self.prompt("finish")
        checkpoint = replace(self._checkpoint(tally, model), progress="written")
        self._store(checkpoint)
        return checkpoint

    def publish(self, checkpoint: Checkpoint) -> None:
        for outlet in self._outlets:
            outlet.finish()
        self._store(replace(checkpoint, progress="published"))

    def close(self) -> None:
        for outlet in self._outlets:
            outlet.close()

    def _emit(self, results: Iterable[Any], operators: Sequence[Operator]) -> None:
        for result in results:
            self.has_news |= (is_notice := isinstance(result, Notice))
            if operators and not is_notice:
                self._emit(operators[0].process(result), operators[1:])
            else:
                for outlet in self._outlets:
                    outlet.write(result)

    def _checkpoint(self, tally: Tally, model: str) -> Checkpoint:
        for outlet in self._outlets:
            outlet.commit()
        return Checkpoint(
            {**self._fingerprints, "model": self._model_digest(model)},
            replace(tally, taken=tally.taken - tally.in_flight),
            [operator.save() for operator in self._stream.operators] if self._ledger else [],
            [outlet.state for outlet in self._outlets],
            progress="reading",
        )

    def _store(self, checkpoint: Checkpoint) -> None:
        if self._ledger is not None:
            self.retry(partial(self._ledger.store, self._stream.name, checkpoint))
        self.has_news = False
        for outlet in self._outlets:
            outlet.confirm()

    def _model_digest(self, fingerprint: str) -> str:
        return _digest(self._stream.lineage or fingerprint)

    def _refuse_changes(self, saved: Checkpoint, model: str, ledger: Ledger) -> None:
        expected = self._fingerprints | {"model": self._model_digest(model)}
        if self._stream.source.live and saved.fingerprints["source"] == _LIVE:
            return  # It has no position to go back to, so nothing can be mixed in.
        for what, fingerprint in expected.items():
            if saved.fingerprints[what] != fingerprint:
                raise InputError(
                    f"{ledger.path}: the {what} of {self._stream.name} has changed since it was "
                    "begun; go back to the old one, or start over with a new ledger or stream name"
                )

    def _carried_over(self, saved: Checkpoint, what: str, states: list[State]) -> list[State]:
        """Each state goes back to its own operator or sink. One that is new starts afresh."""
        left = list(zip(saved.fingerprints[what].split(), states, strict=True))

        def take(identity: str) -> State:
            mine = [index for index, (owner, _) in enumerate(left) if owner == identity]
            return left.pop(mine[0])[1] if mine else None

        return list(map(take, self._fingerprints[what].split()))


def _fingerprints(stream: Stream) -> dict[str, str]:
    return {
        "source": _LIVE if stream.source.live else _digest(stream.source.fingerprint),
        "list of operators": " ".join(map(_identity, stream.operators)),
        "list of sinks": " ".join(map(_identity, stream.sinks)),
    }


def _identity(step: Operator | Sink) -> str:
    return _digest(f"{type(step).__name__} {getattr(step, 'fingerprint', '')}")


def _digest(fingerprint: str) -> str:
    """A fingerprint may hold a URL with its password, so the ledger keeps only a hash."""
    return hashlib.sha256(fingerprint.encode(errors="surrogatepass")).hexdigest()
