"""A dataflow engine with backpressure, ordered results and resumable streams.

Ray is not imported until a `RayRunner` starts.
"""

from foveate.stream.description import Stream
from foveate.stream.engine import Engine
from foveate.stream.faults import EngineError
from foveate.stream.protocols import InputError, Unreadable, Version
from foveate.stream.ray_runner import RayRunner
from foveate.stream.runner import InlineRunner, Runner
from foveate.stream.status import Status, StreamStatus, Tally

__all__ = [
    "Engine",
    "EngineError",
    "InlineRunner",
    "InputError",
    "RayRunner",
    "Runner",
    "Status",
    "Stream",
    "StreamStatus",
    "Tally",
    "Unreadable",
    "Version",
]
