import numpy as np

from hsitune.methods.classifier import PixelClassifier, class_means
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.training.context import Context

TAIL = 4.0  # a class's odds fall by this power of its lag. A Gaussian's would leave nothing to calibrate but 0 and 1


@register
class ShrunkenLDA(PixelClassifier):
    """Linear discriminant analysis, with the covariance that the classes share drawn towards a sphere."""

    name = "shrunken_lda"
    quick = True
    citation = "Friedman, Regularized discriminant analysis, JASA 84(405), 1989"
    shrinkage: float = param(0.1, "share of the covariance replaced by its mean variance", low=1e-6, high=1)
    space = {"shrinkage": Range(1e-3, 0.9, log=True)}

    def learn(self, features: np.ndarray, labels: np.ndarray, context: Context) -> None:
        means = class_means(features, labels).astype(np.float64)
        residuals = features - means[labels]
        covariance = residuals.T @ residuals / len(labels)
        sphere = self.shrinkage * np.diag(covariance).mean() + 1e-9
        weights = np.linalg.solve((1 - self.shrinkage) * covariance + sphere * np.eye(len(covariance)), means.T)
        self.weights_ = weights.astype(np.float32)
        self.intercepts_ = (np.log(np.bincount(labels)) - (means.T * weights).sum(0) / 2).astype(np.float32)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        scores = features @ self.weights_ + self.intercepts_
        odds = (1 + (scores.max(1, keepdims=True) - scores) / TAIL) ** -TAIL
        return odds / odds.sum(1, keepdims=True)
