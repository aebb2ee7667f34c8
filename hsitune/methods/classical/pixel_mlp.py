"""scikit-learn fits the weights; prediction is two matrix products."""

import math
from typing import Any

import numpy as np

from hsitune.methods.classical.base import Estimator
from hsitune.methods.classifier import softmax
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.training.context import Context

BATCH = 128


@register
class PixelMLP(Estimator):
    """A perceptron with one hidden layer, on single pixels."""

    name = "pixel_mlp"
    quick = True
    citation = "Rumelhart, Hinton and Williams, Nature 323, 1986"
    width: int = param(64, "hidden units", low=1)
    decay: float = param(0.1, "penalty on the weights", low=0)
    updates: int = param(200, "steps of Adam, rounded up to whole passes", low=1)
    space = {"width": [32, 64, 128], "decay": Range(1e-3, 10.0, log=True), "updates": Range(100, 800, log=True)}

    def learn(self, features: np.ndarray, labels: np.ndarray, context: Context) -> None:
        self._pixels = len(labels)
        super().learn(features, labels, context)

    def make(self, seed: int) -> Any:
        from sklearn.neural_network import MLPClassifier

        passes = math.ceil(self.updates / math.ceil(self._pixels / BATCH))
        schedule = {"batch_size": min(BATCH, self._pixels), "max_iter": passes, "n_iter_no_change": passes}
        return MLPClassifier([self.width], alpha=self.decay, learning_rate_init=5e-3, random_state=seed, **schedule)

    def keep(self, estimator: Any) -> None:
        (self.hidden_, weights), (self.biases_, intercepts) = estimator.coefs_, estimator.intercepts_
        first = (len(estimator.classes_) - len(intercepts), 0)  # with two classes, the first one's score is zero
        self.weights_, self.intercepts_ = np.pad(weights, [(0, 0), first]), np.pad(intercepts, first)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        units = features @ self.hidden_
        units += self.biases_
        return softmax(np.maximum(units, 0, out=units) @ self.weights_ + self.intercepts_)
