"""Departure from the released code: TRC finds a segment's best band by its score, not by a band number."""

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import TwoStepSelector
from hsitune.methods.selectors.efdpc import density_peaks
from hsitune.methods.selectors.shared.band_statistics import (
    EPSILON,
    band_entropy,
    best_of_each,
    column_distances,
    exact_spectra,
)
from hsitune.training.context import Context

VARIANTS = ("trc_fdpc", "nc_mvpca", "nc_ie")


def top_rank_costs(similarity: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For the segment from each band to each later one: how like the bands outside it its best band is."""
    bands = len(scores)
    padded = np.pad(similarity, ((0, 0), (1, 1)))
    before, after = padded.cumsum(1), padded[:, ::-1].cumsum(1)[:, ::-1]
    costs = np.full((bands, bands), np.inf)
    for first in range(bands):
        last = np.arange(first, bands)
        record = np.maximum.accumulate(scores[first:])
        best = first + np.searchsorted(record, record)
        costs[first, first:] = before[best, first] + after[best, last + 2]
    return costs


def normalised_costs(similarity: np.ndarray) -> np.ndarray:
    """For the same segments: minus the share of their bands' similarity that stays inside."""
    bands = len(similarity)
    costs = np.full((bands, bands), np.inf)
    pairs, degrees = np.triu(similarity, 1), similarity.sum(1)
    for first in range(bands):
        costs[first, first:] = -2 * pairs[first:, first:].sum(0).cumsum() / degrees[first:].cumsum()
    return costs


def cheapest_segments(costs: np.ndarray, count: int, combine: np.ufunc) -> np.ndarray:
    """Each band's segment, in the division into `count` whose combined cost is least."""
    bands = len(costs)
    total, starts = costs[0], []
    for _ in range(count - 1):
        options = combine(total[:-1, None], costs[1:])  # where the last segment starts, less 1 × where it ends
        total = options.min(0)
        starts.append(options.argmin(0) + 1)
    opens, end = np.zeros(bands, int), bands
    for start in reversed(starts):
        end = start[end - 1]
        opens[end] = 1
    return opens.cumsum()


@register
class OCF(TwoStepSelector):
    """Optimal clustering framework: the best band of each of the optimal contiguous segments."""

    name = "ocf"
    citation = "Wang, Zhang and Li, IEEE TGRS 56(10), 2018"
    deterministic = True
    variant: str = param("trc_fdpc", "the cut (top-rank or normalised), then the bands' score", choices=VARIANTS)
    neighbours: int = param(6, "which nearest band sets the scale of similarity", low=1)
    space = {"n_bands": Range(5, 30), "variant": VARIANTS, "neighbours": Range(3, 15)}

    def summarise(self, image: Image, train: Pixels | None, context: Context) -> None:
        spectra = exact_spectra(image)
        squared = column_distances(spectra)
        distances = np.sqrt(squared)
        scale = np.sort(distances)[:, min(self.neighbours, image.bands - 1)] + EPSILON
        similarity = np.exp(-squared / np.outer(scale, scale))
        if self.variant == "trc_fdpc":
            self.scores_ = density_peaks(distances, image.bands)
            self.costs_ = top_rank_costs(similarity, self.scores_)
        else:
            self.scores_ = spectra.var(0) if self.variant == "nc_mvpca" else band_entropy(spectra)
            self.costs_ = normalised_costs(similarity)

    def choose(self) -> np.ndarray:
        combine = np.maximum if self.variant == "trc_fdpc" else np.add
        return best_of_each(cheapest_segments(self.costs_, self.n_bands, combine), self.scores_)
