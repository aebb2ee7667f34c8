"""LIBSVM finds the support vectors. Kernels and predictions are matrix products here, which is much faster."""

import numpy as np

from hsitune.methods.classifier import PixelClassifier, in_chunks, squared_distances
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.training.context import Context

# Past this many training pixels the whole kernel matrix is too large, and LIBSVM computes the parts it needs.
LARGEST_MATRIX = 5000
# The slope of the logistic curve from a pair's decision value to its probability: 0.95 on the margin.
SLOPE = 3.0


@register
class SVM(PixelClassifier):
    """A support vector machine for each pair of classes."""

    name = "svm"
    citation = "Chang and Lin, LIBSVM, ACM TIST 2(3), 2011"
    kernel: str = param("rbf", choices=("linear", "poly", "rbf"))
    C: float = param(100.0, "penalty on training errors", positive=True)
    gamma: float = param(1.0, "kernel coefficient × band count", positive=True, when={"kernel": ("poly", "rbf")})
    degree: int = param(3, low=1, high=10, when={"kernel": ("poly",)})
    space = {"C": Range(1.0, 1e4, log=True), "gamma": Range(0.03, 10.0, log=True)}

    def _kernel(self, features: np.ndarray, points: np.ndarray) -> np.ndarray:
        gamma = self.gamma / points.shape[1]
        if self.kernel == "rbf":
            distances = squared_distances(features, points)
            distances *= -gamma
            return np.exp(np.maximum(distances, -60, out=distances), out=distances)  # denormals are slow
        products = features @ points.T
        return products if self.kernel == "linear" else (gamma * products + 1) ** self.degree

    def learn(self, features: np.ndarray, labels: np.ndarray, context: Context) -> None:
        from sklearn.svm import SVC

        exact = features.astype(np.float64)
        if len(features) <= LARGEST_MATRIX:
            fitted = SVC(C=self.C, kernel="precomputed").fit(self._kernel(exact, exact), labels)
        else:
            gamma = self.gamma / features.shape[1]
            fitted = SVC(C=self.C, kernel=self.kernel, gamma=gamma, degree=self.degree, coef0=1).fit(exact, labels)
        sign = -1 if len(fitted.classes_) == 2 else 1  # scikit-learn flips the two-class decision
        self.points_ = features[fitted.support_]
        self.ends_ = np.cumsum(fitted.n_support_)  # the support vectors lie class after class
        self.weights_ = (sign * fitted.dual_coef_.T).astype(np.float32)  # each one's weight against each other class
        self.intercepts_ = (sign * fitted.intercept_).astype(np.float32)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        width = max(len(self.points_), len(self.ends_) ** 2)
        return np.concatenate([self._couple(self.decisions(chunk)) for chunk in in_chunks(features, width)])

    def decisions(self, features: np.ndarray) -> np.ndarray:
        """Classes × classes × pixels: how far each pixel lies on the first class's side. Infinite on the diagonal."""
        classes = len(self.ends_)
        kernel = self._kernel(self.points_, features)
        blocks = zip(np.split(self.weights_, self.ends_[:-1]), np.split(kernel, self.ends_[:-1]), strict=True)
        parts = np.stack([weights.T @ block for weights, block in blocks])
        first, second = np.triu_indices(classes, 1)
        decisions = np.full((classes, classes, len(features)), np.inf, np.float32)
        decisions[first, second] = pairs = parts[first, second - 1] + parts[second, first] + self.intercepts_[:, None]
        decisions[second, first] = -pairs
        return decisions

    @staticmethod
    def _couple(decisions: np.ndarray) -> np.ndarray:
        """Each class by its worst pair, so that one which wins all its pairs comes first, as in LIBSVM's vote."""
        scores = 1 / (1 + np.exp(np.clip(-SLOPE * decisions.min(1), -30, 30)))
        return (scores / scores.sum(0)).T
