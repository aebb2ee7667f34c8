"""Each class's variances are drawn towards those of all classes, so that a class of one pixel still has a spread."""

from typing import Any

import numpy as np

from hsitune.methods.classical.base import Estimator
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register

LEAST_VARIANCE = 1e-9  # for bands that are constant within every class


@register
class NaiveBayes(Estimator):
    """A Gaussian for each class, with independent bands."""

    name = "naive_bayes"
    quick = True
    citation = "Duda and Hart, Pattern Classification and Scene Analysis, 1973"
    pooling: float = param(1.0, "weight, in pixels, of all classes' variance in each class's own", low=0)
    space = {"pooling": Range(0.1, 100.0, log=True)}

    def make(self, seed: int) -> Any:
        from sklearn.naive_bayes import GaussianNB

        return GaussianNB()

    def keep(self, estimator: Any) -> None:
        counts = estimator.class_count_[:, None]
        pooled = estimator.class_prior_ @ estimator.var_
        variances = (counts * estimator.var_ + self.pooling * pooled) / (counts + self.pooling)
        self.means_ = estimator.theta_.astype(np.float64)
        self.precisions_ = 1 / np.maximum(variances, LEAST_VARIANCE, dtype=np.float64)
        self.log_priors_ = np.log(estimator.class_prior_)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        from scipy.special import softmax

        x, weighted = features.T.astype(np.float64), self.means_ * self.precisions_
        constants = self.log_priors_ + (np.log(self.precisions_) - self.means_ * weighted).sum(1) / 2
        return softmax(weighted @ x - self.precisions_ @ x**2 / 2 + constants[:, None], axis=0).T
