"""A plug-in whose trials take a known time and no CPU."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import hsitune
from hsitune.data.image import Image, Pixels
from hsitune.methods.classifier import Classifier
from hsitune.methods.parameters import param
from hsitune.training.context import Context


@hsitune.register
class Sleeper(Classifier):
    """Sleeps, then gives each pixel the nearest class mean, drawn towards zero by `shrink`."""

    name = "sleeper"
    seconds: float = param(0.0, "of sleep", low=0)
    shrink: float = param(0.0, "of the class means", low=0, high=1)

    def fit(self, image: Image, train: Pixels, classes: int, context: Context, resume: Any = None) -> Iterator[None]:
        self.fit_inputs(image, classes)
        spectra = self.inputs(image, train.rows, train.columns)
        self.means_ = np.stack([spectra[train.labels == label].mean(0) for label in range(classes)]) * (1 - self.shrink)
        time.sleep(self.seconds)
        yield None

    def predict(self, image: Image, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        nearness = 1 / (1 + ((self.inputs(image, rows, columns)[:, None] - self.means_) ** 2).sum(-1))
        return nearness / nearness.sum(1, keepdims=True)

    @property
    def size(self) -> int:
        return self.means_.size
