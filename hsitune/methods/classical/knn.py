import numpy as np
import torch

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
        distances, nearest = torch.from_numpy(squared_distances(features, self.points_)).topk(self.k, largest=False)
        weights = (distances + 1e-12).rsqrt() if self.weights == "distance" else torch.ones_like(distances)
        votes = weights.new_zeros(len(features), len(self.seen_))
        votes.scatter_add_(1, torch.from_numpy(self.labels_[nearest.numpy()]), weights)
        return (votes / votes.sum(1, keepdim=True)).numpy()
