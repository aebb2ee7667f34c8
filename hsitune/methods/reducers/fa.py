"""Fitted on the bands' correlations alone, so an iteration's cost does not depend on the pixel count."""

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range
from hsitune.methods.reducers.base import SAMPLE, Projection, covariance, eigenpairs
from hsitune.methods.registry import register
from hsitune.training.context import Context

LEAST_NOISE = 1e-6  # as a share of a band's variance
TOLERANCE = 1e-5  # in log-likelihood a pixel


@register
class FA(Projection):
    """Factor analysis: maximum-likelihood factors, with a noise level for each band."""

    name = "fa"
    space = {"n_bands": Range(5, 40)}

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        spectra = image.spectra(SAMPLE)
        self.mean_, scatter = spectra.mean(0, dtype=np.float64), covariance(spectra)
        deviation = np.sqrt(np.where(np.diag(scatter) > 0, np.diag(scatter), 1))
        correlation = scatter / np.outer(deviation, deviation) + LEAST_NOISE * np.eye(image.bands)
        noise = (1 - self.n_bands / (2 * image.bands)) / np.diag(np.linalg.inv(correlation))  # Jöreskog's start
        previous = -np.inf
        for _ in range(200):
            context.check_time()
            root = np.sqrt(noise)
            values, vectors = eigenpairs(correlation / np.outer(root, root))
            signal, vectors = np.maximum(values[: self.n_bands] - 1, LEAST_NOISE), vectors[:, : self.n_bands]
            likelihood = -(np.log1p(signal).sum() + values.sum() - signal.sum() + np.log(noise).sum()) / 2
            if likelihood - previous < TOLERANCE:
                break
            previous = likelihood
            noise = np.maximum(np.diag(correlation) - noise * (vectors**2 @ signal), LEAST_NOISE)
        self.components_ = vectors * np.sqrt(signal) / (1 + signal) / (root * deviation)[:, None]  # posterior means
