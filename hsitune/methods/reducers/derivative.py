import numpy as np

from hsitune.methods.base import Shape
from hsitune.methods.parameters import Range, param
from hsitune.methods.reducers.shared.recast import Recast
from hsitune.methods.registry import register


@register
class Derivative(Recast):
    """Components of the spectra's slopes, which bring out narrow features and ignore haze."""

    name = "derivative"
    citation = "Tsai and Philpot, Remote Sensing of Environment 66(1), 1998"
    step: int = param(3, "bands over which a slope is taken; more is less noisy", low=1)
    space = {"n_bands": Range(5, 60), "step": Range(1, 8)}

    def most_bands(self, shape: Shape) -> int:
        return shape.bands - self.step

    def defaults_for(self, shape: Shape) -> dict[str, int]:
        step = max(1, min(self.step, shape.bands // 3))
        return {"step": step, "n_bands": max(1, min(self.n_bands, shape.bands - step))}

    def recast(self, spectra: np.ndarray) -> np.ndarray:
        return spectra[:, self.step :] - spectra[:, : -self.step]
