import warnings

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range, param
from hsitune.methods.reducers.base import Projection, covariance, eigenpairs
from hsitune.methods.registry import register
from hsitune.methods.selectors.shared.band_statistics import EPSILON, exact_spectra
from hsitune.training.context import Context


@register
class ICA(Projection):
    """Independent components: the whitened principal components, turned to be as far from Gaussian as they can."""

    name = "ica"
    citation = "Hyvärinen, IEEE Transactions on Neural Networks 10(3), 1999"
    samples: int = param(10_000, "the most pixels to fit on", low=10)
    space = {"n_bands": Range(5, 40)}

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        from sklearn.decomposition import FastICA
        from sklearn.exceptions import ConvergenceWarning

        spectra = exact_spectra(image, self.samples)
        self.mean_ = spectra.mean(0)
        values, vectors = eigenpairs(covariance(spectra))
        self.components_ = vectors[:, : self.n_bands] / np.sqrt(
            np.maximum(values[: self.n_bands], values[0] * 1e-10 + EPSILON)
        )
        if real := np.count_nonzero(values[: self.n_bands] > values[0] * 1e-10):  # the rest hold only rounding errors
            whiten = self.components_[:, :real]
            # Components of Gaussian noise never settle, and any turn among those is as good as another.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                turn = FastICA(whiten=False, random_state=context.seed % 2**32).fit((spectra - self.mean_) @ whiten)
            self.components_[:, :real] = whiten @ turn.components_.T
