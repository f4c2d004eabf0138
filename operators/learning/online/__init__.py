"""Learning after training: from corrections, and from a stream's changing conditions."""
