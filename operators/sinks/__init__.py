"""Where detections go."""

from foveate.operators.sinks.outputs import Output, open_attention, open_crops, open_sink

__all__ = ["Output", "open_attention", "open_crops", "open_sink"]
