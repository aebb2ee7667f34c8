import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import Selector
from hsitune.methods.selectors.shared.band_statistics import class_residuals, standardised
from hsitune.training.context import Context

# Added to each band's variance of 1, so that copied bands, or fewer pixels than bands, leave something to divide by.
RIDGE = 1e-6


def wilks_order(spectra: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Every band, each the one that lowers det(scatter within classes) / det(total scatter) most after those before."""
    spectra = standardised(spectra)
    bands = spectra.shape[1]
    within, total = (
        part.T @ part / len(part) + RIDGE * np.eye(bands) for part in (class_residuals(spectra, labels), spectra)
    )
    order, left = [], list(range(bands))
    while left:
        # Both matrices are conditioned on the chosen bands, so a diagonal entry is a band's factor in the determinant.
        order.append(band := left.pop(int(np.argmin(within[left, left] / total[left, left]))))
        for scatter in (within, total):
            scatter -= np.outer(scatter[band], scatter[band]) / scatter[band, band]
    return np.array(order)


@register
class Wilks(Selector):
    """Forward selection on Wilks's lambda: the bands that best separate the training classes' means."""

    name = "wilks"
    supervised = True
    deterministic = True

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        assert train is not None
        return -np.argsort(wilks_order(image.values[train.rows, train.columns].astype(np.float64), train.labels))
