import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.base import Shape
from hsitune.methods.parameters import Range, param
from hsitune.methods.reducers.base import SAMPLE, Projection, covariance, eigenpairs
from hsitune.methods.registry import register
from hsitune.training.context import Context

NEIGHBOURS = {"lower_right": (1, 1), "lower_left": (1, -1), "right": (0, 1), "lower": (1, 0)}


@register
class MNF(Projection):
    """Minimum noise fraction: components in order of signal to noise, or the cube rebuilt from the best of them."""

    name = "mnf"
    citation = "Green, Berman, Switzer and Craig, IEEE TGRS 26(1), 1988"
    mode: str = param("reduce", "give the components, or every band denoised", choices=("reduce", "denoise"))
    neighbour: str = param("lower_right", "whose difference from a pixel estimates noise", choices=tuple(NEIGHBOURS))
    space = {"n_bands": Range(5, 60)}
    after_fit = ("n_bands", "mode")

    def out_bands(self, shape: Shape) -> int:
        return shape.bands if self.mode == "denoise" else self.n_bands

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        rows, columns = image.sample(SAMPLE)
        spectra = image.values[rows, columns]
        down, across = NEIGHBOURS[self.neighbour]
        paired = np.pad(image.valid, 1)[rows + down + 1, columns + across + 1]
        if paired.sum() < 2:
            raise ValueError(f"mnf estimates noise from {self.neighbour} neighbours, and the scene has none")
        differences = spectra[paired] - image.values[rows[paired] + down, columns[paired] + across]
        noise, axes = eigenpairs(covariance(differences) / 2)
        root = np.sqrt(np.maximum(noise, noise[0] * 1e-10))  # a band that copies another has no noise of its own
        whiten = axes / root @ axes.T
        self.mean_ = spectra.mean(0, dtype=np.float64)
        self.eigenvalues_, vectors = eigenpairs(whiten @ covariance(spectra) @ whiten)  # signal to noise, plus 1
        self.components_ = whiten @ vectors
        self.inverse_ = vectors.T @ (axes * root @ axes.T)

    def transform(self, spectra: np.ndarray) -> np.ndarray:
        components = super().transform(spectra)
        if self.mode == "reduce":
            return components
        return components @ self.inverse_[: self.n_bands].astype(np.float32) + self.mean_.astype(np.float32)
