import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.reducers.base import Reducer
from hsitune.methods.registry import register
from hsitune.training.context import Context


@register
class AllBands(Reducer):
    """Keeps every band."""

    name = "none"

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        """There is nothing to learn."""

    def transform(self, spectra: np.ndarray) -> np.ndarray:
        return spectra

    def apply(self, image: Image) -> Image:
        return image
