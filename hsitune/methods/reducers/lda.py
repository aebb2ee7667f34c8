import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.base import Shape
from hsitune.methods.parameters import Range
from hsitune.methods.reducers.base import Projection, covariance, eigenpairs
from hsitune.methods.registry import register
from hsitune.methods.selectors.shared.band_statistics import class_residuals
from hsitune.training.context import Context


@register
class LDA(Projection):
    """Linear discriminants of the training classes: at most one fewer than there are classes."""

    name = "lda"
    supervised = True
    space = {"n_bands": Range(1, 30)}
    after_fit = ("n_bands",)

    def most_bands(self, shape: Shape) -> int:
        return min(shape.bands, shape.classes - 1)

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        from sklearn.covariance import ledoit_wolf

        assert train is not None
        spectra = image.values[train.rows, train.columns].astype(np.float64)
        self.mean_, deviation = spectra.mean(0), spectra.std(0)
        deviation[deviation == 0] = 1
        scaled = (spectra - self.mean_) / deviation
        residuals = class_residuals(scaled, train.labels)
        # Shrinking keeps the scatter within classes invertible when there are fewer pixels than bands.
        within, axes = eigenpairs(ledoit_wolf(residuals, assume_centered=True)[0])
        whiten = axes / np.sqrt(np.maximum(within, 1e-6)) @ axes.T
        _, vectors = eigenpairs(whiten @ covariance(scaled - residuals) @ whiten)
        self.components_ = whiten @ vectors / deviation[:, None]
