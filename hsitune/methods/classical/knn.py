import numpy as np

from hsitune.methods.base import Shape
from hsitune.methods.classifier import PixelClassifier, in_chunks, squared_distances
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.training.context import Context


@register
class KNN(PixelClassifier):
    """The vote of the k nearest training pixels."""

    name = "knn"
    k: int = param(5, "neighbours that vote", low=1)
    weights: str = param("uniform", "equal votes, or by inverse distance", choices=("uniform", "distance"))
    space = {"k": Range(1, 15), "weights": ["uniform", "distance"], "scaling": ["standard", "global"]}

    def defaults_for(self, shape: Shape) -> dict[str, int]:
        return {"k": min(self.k, shape.samples)}

    def problem(self, shape: Shape) -> str | None:
        if self.k > shape.samples:
            return f"knn is asked for {self.k} neighbours among {shape.samples} training pixels"
        return super().problem(shape)

    def learn(self, features: np.ndarray, labels: np.ndarray, context: Context) -> None:
        self.points_, self.labels_ = features, labels

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.concatenate([self._vote(chunk) for chunk in in_chunks(features, len(self.points_))])

    def _vote(self, features: np.ndarray) -> np.ndarray:
        """A pass for each neighbour, which for a few is faster than partitioning."""
        distances, pixels = squared_distances(features, self.points_), np.arange(len(features))
        votes = np.zeros((len(features), len(self.seen_)), np.float32)
        for _ in range(self.k):
            nearest = distances.argmin(1)
            weights = (distances[pixels, nearest] + 1e-12) ** -0.5 if self.weights == "distance" else 1
            votes[pixels, self.labels_[nearest]] += weights
            distances[pixels, nearest] = np.inf
        return votes / votes.sum(1, keepdims=True)
