"""Least squares on one-hot labels, in closed form. Past `landmarks` pixels it takes the Nyström form, in which every
training pixel still counts and prediction costs no more."""

import numpy as np

from hsitune.methods.classifier import PixelClassifier, class_means, in_chunks, sample, softmax, squared_distances
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.training.context import Context

SLOPE = 8.0  # from fitted indicators to log probabilities; calibration corrects it
WHITENED = 0.1  # the share of the classes' own covariance in the metric, the rest being a sphere


@register
class KernelRidge(PixelClassifier):
    """Kernel ridge regression on the classes' indicators."""

    name = "kernel_ridge"
    quick = True
    citation = "Rifkin, Yeo and Poggio, Regularized least-squares classification, 2003; Williams and Seeger, NIPS 2000"
    kernel: str = param("laplace", "of the distance, or of its square", choices=("laplace", "rbf"))
    gamma: float = param(0.5, "kernel coefficient, at a total variance of 1 among the training pixels", positive=True)
    alpha: float = param(0.01, "penalty on the weights", low=1e-4)
    metric: str = param(
        "plain",
        "distances as they are, with each band weighed by how it parts the classes, or shrunk along their own spread",
        choices=("plain", "relevance", "whitened"),
    )
    landmarks: int = param(600, "most training pixels at which the kernel is centred", low=10)
    space = {
        "kernel": ["laplace", "rbf"],
        "gamma": Range(0.05, 4.0, log=True),
        "alpha": Range(1e-3, 1.0, log=True),
        "metric": ["plain", "relevance", "whitened"],
    }

    def _axes(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """What the features are multiplied by: a matrix, or a factor for each."""
        if self.metric == "plain":
            return np.ones(features.shape[1])
        centres = class_means(features, labels)[labels]
        if self.metric == "relevance":
            return np.sqrt(centres.var(0) / (features.var(0) + 1e-12) + 0.02)
        residuals = features - centres
        values, vectors = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))
        return vectors / np.sqrt(WHITENED * values / (values.mean() or 1) + 1 - WHITENED)

    def _kernel(self, features: np.ndarray, points: np.ndarray) -> np.ndarray:
        distances = squared_distances(features, points)
        if self.kernel == "laplace":
            np.sqrt(distances, out=distances)
        distances *= -self.gamma
        return np.exp(np.maximum(distances, -60, out=distances), out=distances)  # denormals are slow

    def _placed(self, features: np.ndarray) -> np.ndarray:
        return features @ self.axes_ if self.axes_.ndim == 2 else features * self.axes_

    def learn(self, features: np.ndarray, labels: np.ndarray, context: Context) -> None:
        from scipy.linalg import cho_factor, cho_solve

        self.axes_ = self._axes(features, labels).astype(np.float32)
        features = self._placed(features)
        spread = np.sqrt(features.var(0).sum()) or np.float32(1)
        self.axes_, features = self.axes_ / spread, features / spread
        targets = np.eye(labels.max() + 1)[labels]
        self.shares_ = targets.mean(0).astype(np.float32)
        targets -= self.shares_
        self.points_ = features[sample(labels, self.landmarks, context.seed)]
        exact = self.points_.astype(np.float64)
        system = self._kernel(exact, exact)
        if len(self.points_) == len(features):
            system[np.diag_indices_from(system)] += self.alpha
        else:
            system[np.diag_indices_from(system)] += 1e-4  # landmarks may coincide
            system *= self.alpha
            sums = np.zeros((len(system), targets.shape[1]))
            for start in range(0, len(features), 2048):
                block = self._kernel(features[start : start + 2048], self.points_).astype(np.float64)
                system += block.T @ block
                sums += block.T @ targets[start : start + 2048]
            targets = sums
        self.weights_ = cho_solve(cho_factor(system, overwrite_a=True, check_finite=False), targets).astype(np.float32)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        chunks = in_chunks(features, len(self.points_))
        fitted = np.concatenate([self._kernel(self._placed(chunk), self.points_) @ self.weights_ for chunk in chunks])
        return softmax(SLOPE * (fitted + self.shares_))
