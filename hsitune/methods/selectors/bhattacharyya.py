"""Minimises the Bhattacharyya bound on the error: the sum over pairs of classes of √(n₁n₂) exp(−D² / 8).

D is the Mahalanobis distance between a pair's means, in the chosen bands, under the mean of the pair's covariances.
Wilks's lambda rewards pushing apart classes that are already distinct; this rewards only the pairs that are confused.
The bound's term for unequal covariances is left out, as few labels estimate it badly.
P counts pairs, K the chosen bands and L all bands.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import SetSelector
from hsitune.training.context import Context

MOST_PER_CLASS = 2000  # labelled pixels that a class's mean and covariance are estimated from
PAIRS_AT_ONCE = 256  # bounds the memory when the classes are many
RIDGE = 2e-4  # as a share of a band's variance: a classifier gains nothing from finer differences


@dataclass(frozen=True)
class Classes:
    sizes: np.ndarray
    means: np.ndarray  # classes × L
    covariances: np.ndarray  # classes × L × L

    @classmethod
    def of(cls, samples: list[np.ndarray], sizes: np.ndarray, pooling: float) -> Self:
        """From each class's spectra. `sizes` counts its labelled pixels."""
        means = np.array([sample.mean(0) for sample in samples])
        own = np.array([(part - mean).T @ (part - mean) / len(part) for part, mean in zip(samples, means, strict=True)])
        pooled = np.average(own, 0, sizes)
        variances = np.diag(pooled) + np.average((means - np.average(means, 0, sizes)) ** 2, 0, sizes)
        trust = (sizes / (sizes + pooling * sizes.mean()))[:, None, None]
        ridge = np.diag(RIDGE * np.where(variances > 0, variances, 1))
        return cls(sizes, means, trust * own + (1 - trust) * pooled + ridge)

    def bounds(self, chosen: list[int], swapping: bool) -> np.ndarray:
        """The log of the bound once each band is added (1 × L), or put in place of each chosen one (K × L)."""
        pairs = np.array(np.triu_indices(len(self.sizes), 1))
        parts = np.array_split(pairs, -(-pairs.shape[1] // PAIRS_AT_ONCE), axis=1)
        bounds = reduce(np.logaddexp, (self._part(first, second, chosen, swapping) for first, second in parts))
        bounds[:, chosen] = np.inf
        return bounds

    def _part(self, first: np.ndarray, second: np.ndarray, chosen: list[int], swapping: bool) -> np.ndarray:
        gaps = self.means[first] - self.means[second]
        variances, rows = np.einsum("cll->cl", self.covariances), self.covariances[:, chosen]
        cross = (rows[first] + rows[second]) / 2  # P × K × L
        inverse = np.linalg.inv(cross[:, :, chosen])
        slopes, direction = inverse @ cross, inverse @ gaps[:, chosen, None]
        # What each band holds beyond its regression on the chosen ones: P × 1 × L.
        spread = ((variances[first] + variances[second]) / 2 - (slopes * cross).sum(1))[:, None]
        gap = gaps[:, None] - direction.mT @ cross
        distances = gaps[:, None, chosen] @ direction
        if swapping:  # the same with each chosen band taken out in turn: P × K × L
            pivots = np.einsum("pkk->pk", inverse)[..., None]
            spread, gap = spread + slopes**2 / pivots, gap + slopes * direction / pivots
            distances = distances - direction**2 / pivots
        spread[..., chosen] = np.inf
        terms = np.log(self.sizes[first] * self.sizes[second])[:, None, None] / 2 - (distances + gap**2 / spread) / 8
        largest = terms.max(0)
        return largest + np.log(np.exp(np.maximum(terms - largest, -50)).sum(0))


@register
class Bhattacharyya(SetSelector):
    """Adds, then swaps, bands to lower a bound on the confusion between each pair of training classes."""

    name = "bhattacharyya"
    supervised = True
    deterministic = True
    radius: int = param(0, "pixels this near a training pixel count as its class; for fields", low=0, high=3)
    pooling: float = param(0.5, "the pooled covariance's weight in each class's, in average classes", low=0)
    space = {"n_bands": Range(5, 30), "radius": [0, 1]}

    def select(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        assert train is not None
        labels, sizes = np.unique(train.labels, return_counts=True)
        if self.n_bands == image.bands or len(labels) < 2:
            return np.arange(self.n_bands)
        samples = [self._spectra(image, train[train.labels == label]) for label in labels]
        classes = Classes.of(samples, sizes, self.pooling)
        chosen: list[int] = []
        for _ in range(self.n_bands):
            context.check_time()
            bounds = classes.bounds(chosen, swapping=False)
            chosen.append(int(bounds.argmin()))
        for _ in range(3 * self.n_bands):
            context.check_time()
            bound, bounds = bounds.min(), classes.bounds(chosen, swapping=True)
            if bounds.min() > bound - 1e-9:
                break
            place, band = divmod(int(bounds.argmin()), image.bands)
            chosen[place] = band
        return np.array(chosen)

    def _spectra(self, image: Image, pixels: Pixels) -> np.ndarray:
        """Of some pixels of one class, and of the valid pixels around them."""
        step = -(-len(pixels) // MOST_PER_CLASS)
        down, across = np.indices((2 * self.radius + 1,) * 2).reshape(2, -1) - self.radius
        rows, columns = pixels.rows[::step, None] + down, pixels.columns[::step, None] + across
        usable = np.pad(image.valid, self.radius)[rows + self.radius, columns + self.radius]
        return image.values[rows[usable], columns[usable]].astype(np.float64)
