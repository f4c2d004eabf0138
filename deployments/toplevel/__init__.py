"""Find objects in video and satellite imagery on ordinary CPUs."""
