"""Areas and accuracies from a sample that is stratified by mapped class.

After Olofsson et al., Remote Sensing of Environment 148, 2014, whose equations are numbered here. Beyond the paper:

- No margin is less than one other answer at one point would make it. The paper's is 0 for a stratum whose points all
  agree, though a rare class can hide between them.
- A stratum that is sampled densely has less variance, down to none.
- A stratum with no usable sample widens the interval by all that its unchecked pixels could be.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

Z = 1.96
DENSE = 0.05  # the share of a stratum's pixels from which it counts as finite


class Estimate(NamedTuple):
    value: float
    low: float  # of its 95% interval
    high: float


class Total(NamedTuple):
    """A number of pixels, and how far below and above it the truth may lie."""

    value: float
    error: np.ndarray  # by the luck of the sample
    slack: np.ndarray  # on ground that it does not stand for

    def estimate(self, most: float) -> Estimate:
        low, high = (self.value + (self.error + self.slack) * (-1, 1)).clip(0, most).tolist()
        return Estimate(self.value, low, high)

    def share(self, whole: float) -> Estimate:
        return Estimate(*(end / whole for end in self.estimate(whole)))


@dataclass(frozen=True, eq=False)
class Tally:
    counts: np.ndarray  # checked pixels, by mapped class × reference class. Square
    sizes: np.ndarray  # each class's pixels on the map
    random: bool = True  # whether the checked pixels are a random sample of each

    @cached_property
    def checked(self) -> np.ndarray:
        return self.counts.sum(1)

    @cached_property
    def sampled(self) -> np.ndarray:
        """The strata whose checked pixels stand for the rest."""
        return (self.checked > 1) & self.random

    @cached_property
    def shares(self) -> np.ndarray:
        """What each stratum is made of. One with no checked pixel is taken as mapped."""
        return np.divide(self.counts, self.checked[:, None], np.eye(len(self.sizes)), where=self.checked[:, None] > 0)

    def _total(self, shares: np.ndarray, strata: np.ndarray | bool = True) -> Total:
        """Of those shares of the chosen strata (9), with its standard error (10)."""
        sizes, sampled = self.sizes.astype(np.float64), self.sampled & strata
        size, count, share = sizes[sampled], self.checked[sampled], shares[sampled]
        size *= np.sqrt(np.where(count > DENSE * size, 1 - count / size, 1))
        error = np.sqrt(np.sum(size**2 * share * (1 - share) / (count - 1)))
        errors = [np.max(size / count, where=room, initial=error) for room in (share > 0, share < 1)]
        unchecked = (sizes - self.checked) * (~self.sampled & strata)
        return Total(float(sizes * strata @ shares), Z * np.array(errors), np.array([shares, 1 - shares]) @ unchecked)

    def pixels(self, label: int) -> Estimate:
        return self._total(self.shares[:, label]).estimate(self.sizes.sum())

    def overall_accuracy(self) -> Estimate:
        """(1) and (5)."""
        return self._total(np.diag(self.shares)).share(self.sizes.sum())

    def users_accuracy(self, label: int) -> Estimate | None:
        """(2) and (6): how much of what is mapped as the class is that class."""
        own = np.arange(len(self.sizes)) == label
        return self._total(self.shares[:, label], own).share(self.sizes[label]) if self.checked[label] else None

    def producers_accuracy(self, label: int) -> Estimate | None:
        """(3) and (7): how much of the class is mapped as it."""
        if not self.counts[:, label].any():
            return None
        own = np.arange(len(self.sizes)) == label
        found, missed = (self._total(self.shares[:, label], strata) for strata in (own, ~own))
        value = found.value / (whole := found.value + missed.value)
        errors = np.hypot((1 - value) * found.error, value * missed.error[::-1]) / whole
        founds = found.value + found.slack * (-1, 1)
        ends = founds / (founds + missed.value + missed.slack[::-1] * (1, -1)) + errors * (-1, 1)
        return Estimate(value, *ends.clip(0, 1).tolist())
