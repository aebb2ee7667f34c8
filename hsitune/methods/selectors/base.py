"""Reducers that keep some of the bands as they are."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range
from hsitune.methods.reducers.base import SizedReducer
from hsitune.training.context import Context


class Selector(SizedReducer):
    """A selector supplies `score`. One that chooses a set, which depends on `n_bands`, is a `SetSelector`."""

    n_bands = 15
    space: ClassVar[Mapping[str, Range | Sequence[Any]]] = {"n_bands": Range(5, 30)}
    after_fit: ClassVar[tuple[str, ...]] = ("n_bands",)
    deterministic: ClassVar[bool] = False  # whether every seed gives the same bands
    # Cheaper settings, which `hsitune bands` starts from where the defaults take hours on a processor.
    quick: ClassVar[dict[str, Any]] = {}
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
    after_fit: ClassVar[tuple[str, ...]] = ()

    def select(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        """Exactly `n_bands` distinct bands."""
        raise NotImplementedError

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        self.ranking_ = np.asarray(self.select(image, train, context), np.int64)


class TwoStepSelector(Selector):
    """Chooses a set from a summary of the scene. The summary is the costly part, and serves every `n_bands`."""

    def summarise(self, image: Image, train: Pixels | None, context: Context) -> None:
        raise NotImplementedError

    def choose(self) -> np.ndarray:
        """Exactly `n_bands` distinct bands, from what `summarise` stored."""
        raise NotImplementedError

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        self.summarise(image, train, context)
        self.ranking_ = np.asarray(self.choose(), np.int64)

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if len(self.ranking_) != self.n_bands:  # a saved model keeps its bands, whatever a later version would choose
            self.ranking_ = np.asarray(self.choose(), np.int64)
