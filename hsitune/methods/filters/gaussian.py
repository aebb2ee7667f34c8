import math
from typing import Any

import numpy as np

from hsitune.data.image import Image
from hsitune.kernels.smoothing import open_links, smooth
from hsitune.methods.filters.base import Filter
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


@register
class Gaussian(Filter):
    """Blurs each band with a Gaussian, cut off at two sigmas."""

    name = "gaussian"
    sigma: float = param(1.5, "in pixels; the filter reaches twice as far", positive=True, high=32)
    space = {"sigma": Range(0.5, 6.0, step=0.5)}

    @property
    def reach(self) -> int:
        return math.ceil(2 * self.sigma)

    def narrower(self) -> list[dict[str, Any]]:
        return [{"sigma": (self.reach - 1) / 2}] if self.reach > 1 else []

    def apply(self, image: Image) -> Image:
        taps = np.exp(-0.5 * (np.arange(1, self.reach + 1) / self.sigma) ** 2)
        return image.with_values(smooth(image.values, open_links(image.valid), [taps]))
