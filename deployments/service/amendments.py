"""Changes to streams that were made while they ran. They lie beside the ledger, so that the
configuration file stays as its author wrote it, and each lapses if its key is edited there."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from foveate.operators.atomic import write_whole
from foveate.stream.protocols import InputError


@dataclass(frozen=True)
class Amendments:
    path: Path
    written: dict[str, Any]
    """The configuration file's contents."""
    changes: dict[str, dict[str, dict[str, Any]]]
    """By stream and key: what the file said, under `was`, and what holds `now`."""

    @classmethod
    def read(cls, ledger: Path, written: dict[str, Any]) -> Self:
        path = ledger.with_suffix(".amendments.json")
        try:
            return cls(path, written, json.loads(path.read_bytes()) if path.is_file() else {})
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: cannot be read ({error})") from None

    def applied(self) -> dict[str, Any]:
        def amended(name: str, stream: dict[str, Any]) -> dict[str, Any]:
            changes = self.changes.get(name, {}).items()
            return stream | {key: c["now"] for key, c in changes if c["was"] == stream.get(key)}

        streams = {name: amended(name, each) for name, each in self.written["streams"].items()}
        return self.written | {"streams": streams}

    def adding(self, name: str, settings: dict[str, Any]) -> Self:
        stream = self.written["streams"][name]
        more = {key: {"was": stream.get(key), "now": value} for key, value in settings.items()}
        return replace(self, changes=self.changes | {name: self.changes.get(name, {}) | more})

    def save(self) -> None:
        write_whole(self.path, json.dumps(self.changes, indent=2).encode())
