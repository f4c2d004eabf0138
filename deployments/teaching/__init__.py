"""Learning beside running streams: who learns what, when, and how it reaches the stages."""

BUDGET = 0.25
"""The share of the time for which the learner may work."""
