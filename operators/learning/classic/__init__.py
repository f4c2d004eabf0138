"""Training for the papers' models."""
