"""scikit-learn fits the weights; prediction is one matrix product."""

from typing import Any

import numpy as np

from hsitune.methods.classical.base import Estimator
from hsitune.methods.classifier import softmax
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


@register
class Logistic(Estimator):
    """Multinomial logistic regression with a squared penalty."""

    name = "logistic"
    quick = True
    citation = "Cox, Journal of the Royal Statistical Society B 20(2), 1958"
    C: float = param(1.0, "weight of the training errors against the penalty", positive=True)
    iterations: int = param(300, "most steps of L-BFGS", low=1)
    space = {"C": Range(0.01, 1e3, log=True)}

    def make(self, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(alpha=1 / self.C, max_iter=self.iterations)

    def keep(self, estimator: Any) -> None:
        rows = [(len(estimator.classes_) - len(estimator.coef_), 0)]  # with two classes, the first one's row is zero
        self.weights_ = np.pad(estimator.coef_, [*rows, (0, 0)]).astype(np.float32)
        self.intercepts_ = np.pad(estimator.intercept_, rows).astype(np.float32)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(features @ self.weights_.T + self.intercepts_)
