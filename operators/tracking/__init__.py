"""Tracks, zones, counting lines and events."""
