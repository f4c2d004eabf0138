"""`foveate status` as a function."""

from collections import Counter
from pathlib import Path
from typing import Any

from foveate.deployments.models import Location
from foveate.deployments.service.config import Config
from foveate.operators.sources.journal import Journal


def status(config: Location) -> list[dict[str, Any]]:
    """How each scene of a configuration's feeds stands. The service may be running."""
    read = Config.read(Path(config))
    if not read.ledger.is_file() or read.ledger.stat().st_size == 0:
        return []
    entries = [e for name in read.settings.streams for e in Journal(read.ledger, name).entries()]
    tries = Counter((entry.stream, entry.name, entry.revision) for entry in entries)
    return [
        {
            "stream": entry.stream,
            "scene": entry.name,
            "acquired": entry.acquired,
            "state": entry.state,
            "objects": entry.objects,
            "tiles": entry.parts,
            "tiles_done": entry.parts_done,
            "tries": tries[entry.stream, entry.name, entry.revision],
            "reason": entry.reason,
        }
        for entry in {(entry.stream, entry.name): entry for entry in entries}.values()
    ]
