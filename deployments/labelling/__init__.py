"""`foveate label`: from an input with no labels to a model."""
