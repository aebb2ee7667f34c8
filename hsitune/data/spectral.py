"""Another sensor's spectra on a model's bands."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WIDEST_GUESS = 20  # nm. Bands that are farther apart than this seldom touch
NEAR = 5  # nm. A band this close stands in for another, however narrow they are
WIDEST_GAP = 45  # nm between two bands, across which a spectrum is interpolated
SIGMAS = np.linspace(-2.5, 2.5, 101)  # where a band's Gaussian response is sampled


@dataclass(frozen=True, eq=False)
class Bands:
    centres: np.ndarray  # in nanometres, in any order
    widths: np.ndarray  # FWHM

    @classmethod
    def of(cls, centres: tuple[float, ...], fwhm: tuple[float, ...] | None) -> Self:
        """Unless it is stated, a band is as wide as the spacing around it."""
        steps = np.abs(np.diff(centres)) if len(centres) > 1 else np.array([WIDEST_GUESS])
        spacing = np.median(sliding_window_view(np.pad(steps, (3, 2), "reflect"), 5), axis=1)[: len(centres)]
        return cls(np.array(centres), np.array(fwhm) if fwhm else spacing.clip(None, WIDEST_GUESS))

    def __getitem__(self, index: np.ndarray | list[int]) -> Self:
        return type(self)(self.centres[index], self.widths[index])

    def covers(self, others: "Bands") -> np.ndarray:
        """Which of the others have one of these close by, or one on each side."""
        ends = np.r_[-np.inf, np.sort(self.centres), np.inf]
        above = np.searchsorted(ends, others.centres)
        nearest = np.minimum(ends[above] - others.centres, others.centres - ends[above - 1])
        bridged = ends[above] - ends[above - 1] <= np.maximum(WIDEST_GAP, 2 * others.widths)
        return bridged | (nearest <= np.maximum(NEAR, 2 / 3 * others.widths))

    def twins(self, others: "Bands") -> np.ndarray | None:
        """The place of each of the others among these, if all of them are here."""
        nearest = np.abs(self.centres - others.centres[:, None]).argmin(1)
        same = np.abs(self.centres[nearest] - others.centres) <= 0.1 * others.widths
        return nearest if same.all() and np.median(self.widths[nearest] / others.widths) > 0.75 else None

    def weights(self, others: "Bands") -> np.ndarray:
        """These × the others: linear interpolation, blurred by as much as each of the others is wider."""
        order = np.argsort(self.centres, kind="stable")
        own = np.interp(others.centres, self.centres[order], self.widths[order])
        sigma = np.sqrt((others.widths**2 - own**2).clip(0) / (8 * np.log(2)))
        places = np.interp(others.centres + SIGMAS[:, None] * sigma, self.centres[order], np.arange(len(order)))
        response, below = np.exp(-(SIGMAS[:, None] ** 2) / 2), places.astype(int)
        weights = np.zeros((len(order), len(sigma)))
        for place, share in ((below, 1 - places % 1), (np.ceil(places).astype(int), places % 1)):
            np.add.at(weights, (order[place], np.arange(len(sigma))), share * response)
        return weights / weights.sum(0)
