import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import Selector
from hsitune.training.context import Context


@register
class RandomBands(Selector):
    """Bands drawn at random: the baseline of chance."""

    name = "random"

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        return np.random.default_rng(context.seed).random(image.bands)
