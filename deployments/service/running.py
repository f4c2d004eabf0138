"""The life of the service: start, reload, drain."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from queue import Empty, SimpleQueue

from foveate.deployments.service.config import Config, Plan
from foveate.stream import Engine, InputError, StreamStatus
from foveate.stream.metrics import serve_metrics

log = logging.getLogger("foveate.service")

WATCH_INTERVAL = 0.2
ENDED = ("finished", "failed")


def run(config: str | PathLike[str], address: str | None = None) -> dict[str, StreamStatus]:
    """Run a configuration's streams until all have ended, or SIGTERM or Ctrl-C drains them.

    SIGHUP reads the file again. Returns how each stream stood at the end.
    """
    started = Config.read(Path(config))
    plans, engine, metrics = started.plans(), started.engine(address), started.settings.metrics
    with _signals() as signals, engine, serve_metrics(engine, metrics.port, metrics.host) as port:
        log.info("serving metrics on %s:%d", metrics.host, port, extra={"port": port})
        service = Service(engine, started)
        service.apply(plans)
        while not service.watch():
            try:
                number = signals.get(timeout=WATCH_INTERVAL)
            except Empty:
                continue
            if number != signal.SIGHUP:
                log.info("draining")
                engine.drain()
                service.watch()
                break
            service.reload()
        return engine.status().streams


class Service:
    def __init__(self, engine: Engine, config: Config) -> None:
        self._engine, self._config = engine, config
        self._plans: dict[str, Plan] = {}
        self._phases: dict[str, str] = {}

    def reload(self) -> None:
        """Take up the file as it is now, or none of it if any of it is wrong."""
        try:
            config = Config.read(self._config.document.path)
            plans = config.plans()
        except InputError as error:
            log.error("not reloaded: %s", error)
            return
        for key in ("engine", "ledger", "metrics"):
            if getattr(config.settings, key) != getattr(self._config.settings, key):
                log.warning("the change to `%s` takes a restart", key)
        self.apply(plans)
        log.info("reloaded")

    def apply(self, plans: dict[str, Plan]) -> None:
        """Touch only the streams that differ."""
        engine, statuses = self._engine, self._engine.status().streams
        for name, old in self._plans.items():
            new = plans.get(name)
            if new is None or statuses[name].phase == "failed" or _needs_restart(old, new):
                engine.remove(name)
                self._phases.pop(name, None)
                log.info("%s: stopped", name, extra={"stream": name})
            elif new.stream.model and new.detector.fingerprint != old.detector.fingerprint:
                engine.set_model(name, new.stream.model)
                log.info(
                    "%s: now uses model %s", name, new.detector.version, extra={"stream": name}
                )
        # Only now, since a new stream may take over the outputs of one that has just gone.
        for name in plans.keys() - engine.status().streams.keys():
            engine.add(plans[name].stream)
        self._plans = plans

    def watch(self) -> bool:
        """Log each stream's changes of phase, and say whether all streams have ended."""
        status = self._engine.status()
        for name, stream in status.streams.items():
            if self._phases.get(name) != stream.phase:
                self._phases[name] = stream.phase
                counts = {
                    key: getattr(stream.tally, key) for key in ("delivered", "dropped", "failed")
                }
                log.info("%s: %s", name, stream.phase, extra={"stream": name, **counts})
        return all(stream.phase in ENDED for stream in status.streams.values())


_OF_THE_MODEL = {"model", "threshold", "classes", "second_pass", "crop_budget"}


def _needs_restart(old: Plan, new: Plan) -> bool:
    """A live stream can change its model between two frames. A finite one's ledger must agree."""
    changed = {key for key, value in new.settings if value != getattr(old.settings, key)}
    if not new.source.live and new.detector.fingerprint != old.detector.fingerprint:
        return True
    if new.settings.tracked and new.detector.threshold != old.detector.threshold:
        return True  # The tracker holds the threshold, since the stages give it weaker detections.
    return bool(changed - _OF_THE_MODEL)


@contextmanager
def _signals() -> Iterator[SimpleQueue[int]]:
    received: SimpleQueue[int] = SimpleQueue()
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                earlier = signal.signal(number, lambda number, _: received.put(number))
                restore.callback(signal.signal, number, earlier)
        yield received
