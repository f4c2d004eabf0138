"""Label files, in the formats that people have them."""

from foveate.operators.labels.dataset import LabelledImage, Labels
from foveate.operators.labels.reading import read_labels

__all__ = ["LabelledImage", "Labels", "read_labels"]
