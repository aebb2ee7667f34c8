"""Departures from the released code: it gives `n_bands` bands, not one fewer, and measures noise on the same blocks in
every band, all of them up to a limit, so the choice needs no seed.
"""

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import TwoStepSelector
from hsitune.methods.selectors.shared.band_statistics import (
    EPSILON,
    band_entropy,
    best_of_each,
    column_distances,
    exact_spectra,
)
from hsitune.training.context import Context

MOST_BLOCKS = 1000


def segment_ends(distances: np.ndarray, count: int) -> np.ndarray:
    """The last band of each segment, after one pass that moves each even cut to where its sides differ most."""
    bands = len(distances)
    if count == bands:
        return np.arange(bands)
    ends = np.arange(count + 1) * (bands - 1) // count

    def within(part: slice) -> float:
        size = part.stop - part.start
        return distances[part, part].sum() / (size * (size - 1))

    def cost(first: int, cut: int, last: int) -> float:
        left, right = slice(first, cut + 1), slice(cut + 1, last + 1)
        return (within(left) + within(right)) / (distances[left, right].max() + EPSILON)

    for place in range(1, count):
        first, last = ends[place - 1], ends[place + 1]
        if costs := [cost(first, cut, last) for cut in range(first + 1, last - 1)]:
            ends[place] = first + 1 + np.argmin(costs)
    return ends[1:]


def block_deviations(image: Image, side: int) -> np.ndarray | None:
    """Blocks × bands, for the largest blocks up to `side` that the valid pixels fill. None if they fill no 2 × 2."""
    for length in range(side, 1, -1):
        rows, columns = (size // length for size in image.valid.shape)
        whole = image.valid[: rows * length, : columns * length].reshape(rows, length, columns, length).all((1, 3))
        if len(corners := np.argwhere(whole) * length):
            corners = corners[:: -(-len(corners) // MOST_BLOCKS)]
            blocks = (image.values[top : top + length, left : left + length] for top, left in corners)
            return np.array([block.std((0, 1), np.float64, ddof=1) for block in blocks])
    return None


def commonest(values: np.ndarray) -> float:
    """The mean of the values in their histogram's fullest bin."""
    count = max(1, int(0.33 * len(values)))
    bins = np.minimum((values - values.min()) / (np.ptp(values) + EPSILON) * count, count - 1).astype(int)
    return values[bins == np.bincount(bins).argmax()].mean()


@register
class ASPS(TwoStepSelector):
    """Adaptive subspace partition: the least noisy, or most informative, band of each contiguous segment."""

    name = "asps"
    citation = "Wang, Li and Li, IEEE JSTARS, 2019"
    deterministic = True
    pick: str = param("noise", "least noise (MN) or most entropy (IE)", choices=("noise", "entropy"))
    block: int = param(10, "side of the blocks that noise is measured in", low=2, high=100, when={"pick": ("noise",)})
    space = {"n_bands": Range(5, 30), "pick": ["noise", "entropy"], "block": Range(3, 10)}

    def summarise(self, image: Image, train: Pixels | None, context: Context) -> None:
        spectra = exact_spectra(image)
        peaks = np.maximum(np.abs(spectra).max(0), EPSILON)
        spectra /= peaks
        self.distances_ = np.sqrt(column_distances(spectra))
        if self.pick == "noise" and (deviations := block_deviations(image, self.block)) is not None:
            self.scores_ = -np.array([commonest(band) for band in (deviations / peaks).T])
        else:
            self.scores_ = band_entropy(spectra)

    def choose(self) -> np.ndarray:
        ends = segment_ends(self.distances_, self.n_bands)
        return best_of_each(np.searchsorted(ends, np.arange(len(self.scores_))), self.scores_)
