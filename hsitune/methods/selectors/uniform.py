import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.registry import register
from hsitune.methods.selector import TwoStepSelector
from hsitune.training.context import Context


@register
class Uniform(TwoStepSelector):
    """Even spacing, the baseline to beat: the middle band of each equal part of the usable bands."""

    name = "uniform"
    deterministic = True

    def summarise(self, image: Image, train: Pixels | None, context: Context) -> None:
        self.bands_ = image.bands

    def choose(self) -> np.ndarray:
        # The first and last bands are often the noisiest: taking them would make this a straw man.
        return (2 * np.arange(self.n_bands) + 1) * self.bands_ // (2 * self.n_bands)
