"""Images, video and rasters as streams of frames."""

from foveate.operators.sources.feed import Feed
from foveate.operators.sources.files import Files
from foveate.operators.sources.inputs import Inputs, describe, open_inputs
from foveate.operators.sources.live import Camera, Replay

__all__ = ["Camera", "Feed", "Files", "Inputs", "Replay", "describe", "open_inputs"]
