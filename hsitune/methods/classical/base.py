"""Classifiers that scikit-learn fits."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from hsitune.methods.classifier import PixelClassifier, softmax
from hsitune.training.context import Context


class Estimator(PixelClassifier):
    """It supplies `make`. One that is a few arrays when fitted also supplies `keep` and `probabilities`."""

    estimator_: Any

    def make(self, seed: int) -> Any:
        """The unfitted estimator."""
        raise NotImplementedError

    def learn(self, features: np.ndarray, labels: np.ndarray, context: Context) -> None:
        from sklearn.exceptions import ConvergenceWarning

        with warnings.catch_warnings():
            # Validation judges a fit that stopped early, and a pixel or two a class is normal here.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            estimator = self.make(context.seed)
            estimator.fit(features, labels)
        self.keep(estimator)

    def keep(self, estimator: Any) -> None:
        """Hold on to what prediction needs."""
        self.estimator_ = estimator

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator_, "predict_proba"):
            return self.estimator_.predict_proba(features)
        if hasattr(self.estimator_, "decision_function"):
            scores = self.estimator_.decision_function(features)
            if scores.ndim == 1:
                scores = np.c_[np.zeros_like(scores), scores]
            if getattr(self.estimator_, "decision_function_shape", "ovr") == "ovr" or len(self.seen_) == 2:
                return softmax(scores)
        return np.eye(len(self.seen_), dtype=np.float32)[self.estimator_.predict(features)]

    @property
    def size(self) -> int:
        return _numbers(self.state(), {})


def _numbers(value: Any, visited: dict[int, Any]) -> int:
    """How many numbers the arrays within `value` hold. `visited` keeps objects alive, so that no id is used twice."""
    if id(value) in visited:
        return 0
    visited[id(value)] = value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.size * len(value.dtype.names or "1")
    if isinstance(value, np.ndarray):
        parts = list(value.flat)
    elif isinstance(value, Mapping):
        parts = list(value.values())
    elif isinstance(value, list | tuple):
        parts = list(value)
    elif hasattr(value, "get_params") or type(value).__module__.startswith(("sklearn.", "scipy.sparse")):
        parts = [] if isinstance(value, type) else [value.__reduce_ex__(4)[2:3]]  # the state that pickling would keep
    else:
        parts = []
    return sum(_numbers(part, visited) for part in parts)
