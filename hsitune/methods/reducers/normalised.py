import numpy as np

from hsitune.methods.parameters import Range
from hsitune.methods.reducers.shared.recast import Recast
from hsitune.methods.registry import register


@register
class Normalised(Recast):
    """Components of the spectra at unit length, so that shade and slope matter little."""

    name = "normalised"
    space = {"n_bands": Range(5, 60), "basis": ["pca", "mnf"]}

    def recast(self, spectra: np.ndarray) -> np.ndarray:
        return spectra / lengths(spectra)


def lengths(spectra: np.ndarray) -> np.ndarray:
    """Pixels × 1, and never zero."""
    found = np.sqrt(np.vecdot(spectra, spectra))
    return np.where(found > 0, found, 1)[:, None]
