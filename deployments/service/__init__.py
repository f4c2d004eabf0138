"""`foveate run`: many named streams, from one configuration file."""
