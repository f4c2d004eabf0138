"""IT, fitted by scikit-learn."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from foveate.operators.cortex.classic.classifiers import Classifier, Neighbours, Svm

MOST_NEIGHBOURS = 4000
BACKGROUND = -1


def fit_readout(
    features: NDArray[Any],
    classes: NDArray[np.int64],
    count: int,
    kind: Literal["svm", "nn"] = "svm",
    freedom: float = 0.01,
) -> Classifier:
    """One logit for each of `count` classes, against all other rows and the `BACKGROUND`."""
    features = features.astype(np.float64)
    if kind == "nn":
        rows = np.random.default_rng(0).permutation(len(classes))[:MOST_NEIGHBOURS]
        return Neighbours(features[rows], classes[rows], count)
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-9
    standard = (features - mean) / deviation
    weights, intercepts = np.zeros((features.shape[1], count)), np.zeros(count)
    for index in range(count):
        if len(np.unique(wanted := classes == index)) < 2:
            intercepts[index] = 4 if wanted.all() else -4
            continue
        svm = LinearSVC(C=freedom, class_weight="balanced", tol=1e-3, random_state=0)
        margins = svm.fit(standard, wanted).decision_function(standard)
        platt = LogisticRegression(class_weight="balanced").fit(margins[:, None], wanted)
        weights[:, index] = platt.coef_[0, 0] * svm.coef_[0] / deviation
        offset = platt.coef_[0, 0] * svm.intercept_[0] + platt.intercept_[0]
        intercepts[index] = offset - mean @ weights[:, index]
    return Svm(weights, intercepts)
