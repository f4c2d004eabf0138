"""HMAX for scikit-learn. `X` is a sequence of uint8 pictures, grey or RGB, of any sizes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from foveate.operators.cortex.classic.areas import GaborBank, global_c2
from foveate.operators.detections import Floats, sigmoid
from foveate.operators.learning.classic.fitting import IMPRINTED_OBJECTS, start_global
from foveate.operators.learning.classic.plans import GlobalPlan, Precision
from foveate.operators.learning.classic.readouts import fit_readout
from foveate.operators.learning.recipe import load_recipe
from foveate.operators.picture import Bytes, Picture
from foveate.stream.protocols import InputError

Pictures = Sequence[NDArray[Any]] | NDArray[Any]


class HmaxFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Global C2. `fit` imprints or learns the prototypes of a recipe's classic second pass.

    `prototypes` overrides their number. Pictures are first brought to the area of a square of side
    `size`, or with None left as they are.
    """

    def __init__(
        self,
        recipe: str | Path = "hmax",
        prototypes: int | None = None,
        size: float | None = 160,
        precision: Precision = "int8",
        n_jobs: int = 1,
        random_state: int | None = 0,
    ) -> None:
        self.recipe, self.prototypes, self.size = recipe, prototypes, size
        self.precision, self.n_jobs, self.random_state = precision, n_jobs, random_state

    def fit(self, X: Pictures, y: object = None) -> Self:  # noqa: N803
        rng = np.random.default_rng(self.random_state)
        lumas = [self._luma(X[index]) for index in rng.permutation(len(X))[:IMPRINTED_OBJECTS]]
        self.areas_ = start_global(self._plan(), lumas, self.size or 0, self.precision, rng)
        return self

    def transform(self, X: Pictures) -> Floats:  # noqa: N803
        """(pictures, prototypes)"""
        check_is_fitted(self)
        area1, area2 = self.areas_.area1, self.areas_.area2
        with ThreadPoolExecutor(self.n_jobs if self.n_jobs > 0 else None) as threads:
            rows = threads.map(lambda each: global_c2(area2, area1(area1.see(self._luma(each)))), X)
            return np.array(list(rows))

    def layers(self, picture: NDArray[Any]) -> dict[str, Any]:
        """Gabors' `S1` by size, `C1` and `S2` by band, each (rows, columns, n); and `C2`."""
        check_is_fitted(self)
        area1, area2 = self.areas_.area1, self.areas_.area2
        image = area1.see(self._luma(picture))
        c1 = area1(image)
        s2 = [
            area2.finish(np.dstack([each.maps for each in area2.responses(scale)])) for scale in c1
        ]
        layers = {"C1": [scale.maps for scale in c1], "S2": s2, "C2": global_c2(area2, c1)}
        if isinstance(area1, GaborBank):
            layers["S1"] = [
                s for band in range(len(c1)) for s in np.moveaxis(area1.s1(image, band), 2, 0)
            ]
        return layers

    def _plan(self) -> GlobalPlan:
        plan = load_recipe(self.recipe).as_classifier().second
        assert isinstance(plan, GlobalPlan)
        return plan.with_prototypes(self.prototypes) if self.prototypes else plan

    def _luma(self, pixels: NDArray[Any]) -> Bytes:
        luma = Picture.from_array(np.asarray(pixels)).planes[0]
        if self.size is None:
            return luma
        zoom = self.size / np.sqrt(luma.size)
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(luma, None, fx=zoom, fy=zoom, interpolation=method))


class HmaxClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`features`, by default `HmaxFeatures()`, and a linear SVM or the nearest neighbour."""

    def __init__(
        self,
        features: HmaxFeatures | None = None,
        classifier: Literal["svm", "nn"] = "svm",
        C: float = 0.01,  # noqa: N803
    ) -> None:
        self.features, self.classifier, self.C = features, classifier, C

    def fit(self, X: Pictures, y: Sequence[Any]) -> Self:  # noqa: N803
        self.classes_, classes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2 or len(X) != len(classes):
            raise InputError(
                "a classifier needs a class for each picture, and at least two of them"
            )
        self.features_ = clone(self.features or HmaxFeatures()).fit(X)
        c2 = self.features_.transform(X)
        self.readout_ = fit_readout(c2, classes, len(self.classes_), self.classifier, self.C)
        return self

    def predict_proba(self, X: Pictures) -> Floats:  # noqa: N803
        check_is_fitted(self)
        each = sigmoid(self.readout_(self.features_.transform(X)))
        shares: Floats = each / each.sum(axis=1, keepdims=True)
        return shares

    def predict(self, X: Pictures) -> NDArray[Any]:  # noqa: N803
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
