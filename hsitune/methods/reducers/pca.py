import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range
from hsitune.methods.reducers.base import SAMPLE, Projection, covariance, eigenpairs
from hsitune.methods.registry import register
from hsitune.training.context import Context


@register
class PCA(Projection):
    """Principal components. A model with standard scaling whitens them."""

    name = "pca"
    space = {"n_bands": Range(5, 60)}
    after_fit = ("n_bands",)

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        spectra = image.spectra(SAMPLE)
        self.mean_ = spectra.mean(0, dtype=np.float64)
        self.variances_, self.components_ = eigenpairs(covariance(spectra))
