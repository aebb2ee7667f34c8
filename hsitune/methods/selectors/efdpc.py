import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import TwoStepSelector
from hsitune.methods.selectors.shared.band_statistics import column_distances, exact_spectra, unit_range
from hsitune.training.context import Context

CUTOFF = 0.02


def density_peaks(distances: np.ndarray, count: int, cutoff: float = CUTOFF) -> np.ndarray:
    """Scores for choosing `count` bands: high where a band has many near it and is far from any denser one."""
    bands = len(distances)
    apart = np.sort(distances[distances > 0])
    if not len(apart):
        return np.zeros(bands)
    reach = apart[max(1, int(cutoff * len(apart))) - 1] / np.exp(count / bands)
    closeness = np.exp(-np.square(distances / reach))
    np.fill_diagonal(closeness, 0)  # subtracting 1 from the sum instead would round small densities away
    density = closeness.sum(1)
    rank = np.argsort(np.argsort(-density, kind="stable"))
    isolation = distances.min(1, where=rank < rank[:, None], initial=np.inf)
    isolation[rank == 0] = isolation[rank > 0].max()
    return unit_range(density) * unit_range(isolation) ** 2


@register
class EFDPC(TwoStepSelector):
    """Enhanced fast density-peak clustering: the centres of dense groups of bands."""

    name = "efdpc"
    citation = "Jia, Tang, Zhu and Li, IEEE TGRS 54(1), 2016"
    deterministic = True
    cutoff: float = param(CUTOFF, "the share of pairs of bands that count as near", positive=True, high=1)
    space = {"n_bands": Range(5, 30), "cutoff": Range(0.005, 0.1, log=True)}

    def summarise(self, image: Image, train: Pixels | None, context: Context) -> None:
        self.distances_ = np.sqrt(column_distances(exact_spectra(image)))

    def choose(self) -> np.ndarray:
        return np.argsort(-density_peaks(self.distances_, self.n_bands, self.cutoff), kind="stable")[: self.n_bands]
