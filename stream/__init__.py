"""A dataflow engine with backpressure, ordered results and resumable streams."""
