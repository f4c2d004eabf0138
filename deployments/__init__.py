"""Programs: the wiring of vision to the engine, and the command line."""
