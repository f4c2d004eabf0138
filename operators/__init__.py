"""Vision: the cortex and its kernels, learning, labels, sources and sinks."""
