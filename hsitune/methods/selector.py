"""Reducers that keep some of the bands as they are."""

from typing import ClassVar

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range
from hsitune.methods.reducer import SizedReducer
from hsitune.training.context import Context


class Selector(SizedReducer):
    """A selector supplies `score`. One that chooses a set, which depends on `n_bands`, is a `SetSelector`."""

    n_bands = 15
    space = {"n_bands": Range(5, 30)}
    after_fit: ClassVar[tuple[str, ...]] = ("n_bands",)
    ranking_: np.ndarray  # bands of the image, best first

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        """One value for each band; higher is better."""
        raise NotImplementedError

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        self.ranking_ = np.argsort(-self.score(image, train, context), kind="stable")

    @property
    def selected(self) -> np.ndarray:
        """The chosen bands of the image, in spectral order."""
        return np.sort(self.ranking_[: self.n_bands])

    def transform(self, spectra: np.ndarray) -> np.ndarray:
        return spectra[:, self.selected]


class SetSelector(Selector):
    after_fit = ()

    def select(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        """Exactly `n_bands` distinct bands."""
        raise NotImplementedError

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        self.ranking_ = np.asarray(self.select(image, train, context), np.int64)
