"""The papers' models: the parts that differ from a tuned hierarchy's."""
