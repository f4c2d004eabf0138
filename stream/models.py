"""Models on their way to the stages. Each is broadcast once, and lives while anything uses it."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from foveate.stream.protocols import Versioned
from foveate.stream.runner import Host, Runner


@dataclass(frozen=True, eq=False)
class SharedModel:
    """Held by the streams that run it, and by every item that started with it."""

    fingerprint: str
    version: str | None
    handle: Any


class Models:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._in_use: WeakValueDictionary[str, SharedModel] = WeakValueDictionary()
        self._loaded: WeakKeyDictionary[Host, set[str]] = WeakKeyDictionary()

    def share(self, model: Versioned | None) -> SharedModel:
        fingerprint = "" if model is None else model.fingerprint
        shared = self._in_use.get(fingerprint)
        if shared is None:
            version = None if model is None else str(model.version)
            shared = SharedModel(fingerprint, version, self._runner.broadcast(model))
            self._in_use[fingerprint] = shared
        return shared

    async def supply(self, host: Host, model: SharedModel) -> None:
        """See that the host has this model, and none that has gone out of use."""
        loaded = self._loaded.setdefault(host, set())
        if unused := {fingerprint for fingerprint in loaded if fingerprint not in self._in_use}:
            await host.call("unload", unused)
            loaded -= unused
        if model.fingerprint not in loaded:
            await host.call("load", model.fingerprint, model.handle)
            loaded.add(model.fingerprint)
