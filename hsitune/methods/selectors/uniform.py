import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import TwoStepSelector
from hsitune.training.context import Context


def evenly_spaced(bands: int, count: int) -> np.ndarray:
    """The first and last bands are often the noisiest, so spacing from end to end would be too easy to beat."""
    return (2 * np.arange(count) + 1) * bands // (2 * count)


@register
class Uniform(TwoStepSelector):
    """Even spacing, the baseline to beat: the middle band of each equal part of the usable bands."""

    name = "uniform"
    deterministic = True

    def summarise(self, image: Image, train: Pixels | None, context: Context) -> None:
        self.bands_ = image.bands

    def choose(self) -> np.ndarray:
        return evenly_spaced(self.bands_, self.n_bands)
