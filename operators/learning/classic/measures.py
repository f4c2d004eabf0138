"""The papers' measures: of a classifier of pictures, and of a map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from foveate.operators.detections import Floats

MEASURES = ("accuracy", "precision", "recall", "f", "auc")


def measure(positive: NDArray[np.bool_], scores: Floats, threshold: float) -> dict[str, Any]:
    said = scores >= threshold
    prf = metrics.precision_recall_fscore_support(positive, said, average="binary", zero_division=0)
    values = (said == positive).mean(), *prf[:3], metrics.roc_auc_score(positive, scores)
    roc = np.column_stack(metrics.roc_curve(positive, scores)[:2])
    return dict(zip(MEASURES, map(float, values), strict=True)) | {"roc": roc.tolist()}


def truth_map(boxes: Floats, size: tuple[int, int]) -> NDArray[np.bool_]:
    inside = np.zeros(size[::-1], bool)
    for x0, y0, x1, y1 in boxes.round().clip(0).astype(int):
        inside[y0:y1, x0:x1] = True
    return inside


def correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Pearson's, pixel by pixel; 0 if either map is flat."""
    if first.min() == first.max() or second.min() == second.max():
        return 0.0
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])
