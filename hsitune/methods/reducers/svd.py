import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range
from hsitune.methods.reducers.base import Projection, eigenpairs
from hsitune.methods.registry import register
from hsitune.methods.selectors.shared.band_statistics import exact_spectra
from hsitune.training.context import Context


@register
class SVD(Projection):
    """Truncated singular value decomposition: principal components with the mean left in."""

    name = "svd"
    space = {"n_bands": Range(5, 60)}
    after_fit = ("n_bands",)

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        spectra = exact_spectra(image)
        self.mean_ = np.zeros(image.bands)
        _, self.components_ = eigenpairs(spectra.T @ spectra)
