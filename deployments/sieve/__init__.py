"""SIEVE: a testbed that draws experiments from a corpus of labelled pictures."""
