"""Regularised as Friedman proposed: a class's covariance is drawn towards that of all classes, then towards a sphere.

So it works with fewer pixels than bands, and with a class of one pixel, which scikit-learn's QDA refuses.
"""

import numpy as np

from hsitune.methods.classifier import PixelClassifier, in_chunks
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.training.context import Context

LEAST_VARIANCE = 1e-9  # for classes whose pixels are all equal


@register
class QDA(PixelClassifier):
    """Quadratic discriminant analysis, or maximum likelihood: a full Gaussian for each class."""

    name = "qda"
    quick = True
    citation = "Friedman, Regularized discriminant analysis, JASA 84(405), 1989"
    pooling: float = param(30.0, "weight, in pixels, of all classes' covariance in each class's own", low=0)
    shrinkage: float = param(0.03, "share of the covariance replaced by its mean variance", low=1e-6, high=1)
    space = {"pooling": Range(1.0, 1e3, log=True), "shrinkage": Range(1e-4, 0.5, log=True)}

    def learn(self, features: np.ndarray, labels: np.ndarray, context: Context) -> None:
        from scipy.linalg.lapack import dtrtri

        groups = [features[labels == label].astype(np.float64) for label in range(labels.max() + 1)]
        counts, means = np.bincount(labels), np.stack([group.mean(0) for group in groups])
        scatters = np.stack([(group - mean).T @ (group - mean) for group, mean in zip(groups, means, strict=True)])
        covariances = (scatters + self.pooling * scatters.sum(0) / len(labels)) / (counts + self.pooling)[:, None, None]
        spheres = self.shrinkage * np.einsum("kii->ki", covariances).mean(1) + LEAST_VARIANCE
        covariances = (1 - self.shrinkage) * covariances + spheres[:, None, None] * np.eye(features.shape[1])
        factors = np.linalg.cholesky(covariances)
        self.whiteners_ = np.stack([dtrtri(factor, lower=1)[0] for factor in factors], dtype=np.float32)
        self.means_ = means.astype(np.float32)
        self.constants_ = np.log(counts) - np.log(np.einsum("kii->ki", factors)).sum(1)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        from scipy.special import softmax

        distances = np.hstack([self._distances(chunk) for chunk in in_chunks(features, 4 * features.shape[1])])
        return softmax(self.constants_[:, None] - distances / 2, axis=0).T

    def _distances(self, features: np.ndarray) -> np.ndarray:
        """Classes × pixels: squared Mahalanobis distances."""
        whitened = ((features - mean) @ matrix.T for mean, matrix in zip(self.means_, self.whiteners_, strict=True))
        return np.stack([np.einsum("ij,ij->i", part, part) for part in whitened])
