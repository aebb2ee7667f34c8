"""Reducers that recast each spectrum before they project it."""

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import param
from hsitune.methods.reducers.base import Projection
from hsitune.methods.reducers.mnf import MNF
from hsitune.methods.reducers.pca import PCA
from hsitune.training.context import Context

PAIRS = 25_000


class Recast(Projection):
    """It supplies `recast`."""

    basis: str = param("pca", "order the components by variance, or by signal to noise", choices=("pca", "mnf"))
    min_bands = 3
    after_fit = ("n_bands",)

    def recast(self, spectra: np.ndarray) -> np.ndarray:
        """Pixels × bands to pixels × at least `most_bands`."""
        raise NotImplementedError

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        # A sample of pixels, each beside its neighbour, stands for the cube, which would be costly to recast whole.
        rows, columns = image.sample(PAIRS)
        paired = np.pad(image.valid, (0, 1))[rows + 1, columns + 1]
        pairs = [self.recast(image.values[rows + step, columns + step]) for step in (0, paired)]
        # With no neighbours to estimate noise from, it is taken to be white, and MNF is then PCA.
        inner = MNF(neighbour="right") if self.basis == "mnf" and paired.sum() > 1 else PCA()
        inner.fit(Image(np.stack(pairs, 1), np.c_[np.ones_like(paired), paired]), None, context)
        self.mean_, self.components_ = inner.mean_, inner.components_

    def transform(self, spectra: np.ndarray) -> np.ndarray:
        parts = np.array_split(spectra, len(spectra) // 8192 + 1)
        return np.concatenate([Projection.transform(self, self.recast(part)) for part in parts])
