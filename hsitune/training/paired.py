"""Whether one model has a higher OA than another on the same pixels, with whole fields as the sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Tally:
    """A model's scored pixels, by field."""

    fields: np.ndarray  # their numbers, rising; a field has the same one in every repeat
    sizes: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, correct: np.ndarray, field: np.ndarray) -> "Tally":
        fields, place, sizes = np.unique(field, return_inverse=True, return_counts=True)
        return cls(fields, sizes, np.bincount(place[correct], minlength=len(fields)))

    @property
    def oa(self) -> float:
        return float(self.hits.sum() / self.sizes.sum())

    def pairs_with(self, other: "Tally") -> bool:
        return np.array_equal(self.fields, other.fields) and np.array_equal(self.sizes, other.sizes)


@dataclass(frozen=True)
class Lead:
    """Of one model over another, in OA."""

    mean: float
    error: float  # the mean's standard error
    freedom: float  # its degrees of freedom; under 1, the fields are too few to tell anything
    fields: float  # how many of equal size the pixels are worth

    @property
    def noise(self) -> float:
        """Half the width of the 95% interval."""
        from scipy.special import stdtrit

        return min(1.0, float(stdtrit(self.freedom, 1 - LEVEL / 2)) * self.error) if self.freedom >= 1 else 1.0

    @property
    def p(self) -> float:
        """Two-sided, of there being no lead."""
        from scipy.special import stdtr

        if self.freedom < 1 or not self.mean:
            return 1.0
        if self.error < 1e-12:  # every field has the same lead, which says no more than its sign does
            return float(2 ** (1 - self.fields))
        return 2 * float(stdtr(self.freedom, -abs(self.mean) / self.error))


def worth(sizes: np.ndarray) -> float:
    """How many fields of equal size would be worth as much (Kish)."""
    return float(sizes.sum() ** 2 / np.square(sizes, dtype=np.float64).sum())


def lead_on(ours: np.ndarray, theirs: np.ndarray, field: np.ndarray) -> Lead:
    """From whether each model is right at each pixel, and the pixel's field."""
    return lead([(Tally.of(ours, field), Tally.of(theirs, field))])


def lead(repeats: Sequence[tuple[Tally, Tally]]) -> Lead:
    """The first tallies' mean lead over the second. Those of a repeat are of the same pixels.

    Repeats score the same fields again, so they add no fields, but the variance of a seed or a split that moves many
    the same way. Both variances hold what is random in one field of one repeat. Taking that out once gave up to twice
    the false alarms with two or three repeats, so it is left in.
    """
    count, gaps, shares, residuals = len(repeats), [], [], []
    for ours, theirs in repeats:
        gained = (ours.hits - theirs.hits) / ours.sizes.sum()
        gaps.append(ours.oa - theirs.oa)
        shares.append(ours.sizes / ours.sizes.sum())
        residuals.append((gained - gaps[-1] * shares[-1]) / count)
    field = np.unique(np.concatenate([ours.fields for ours, _ in repeats]), return_inverse=True)[1]
    mean, fields = float(np.mean(gaps)), worth(np.bincount(field, np.concatenate(shares)))
    if fields < 2 - 1e-9:
        return Lead(mean, 1.0, 0.0, fields)
    freedom = max(1.0, fields - 1)
    variance = np.square(np.bincount(field, np.concatenate(residuals))).sum() * fields / freedom
    if count > 1 and (added := np.var(gaps, ddof=1) / count) > 0:
        # Satterthwaite's, so that two or three repeats that disagree count as the few that they are.
        freedom = min(freedom, (variance + added) ** 2 / (variance**2 / freedom + added**2 / (count - 1)))
        variance += added
    return Lead(mean, math.sqrt(variance), float(freedom), fields)


def against_the_best(p: Sequence[float]) -> list[float]:
    """Each other row's p against the best row, corrected for their number and for the best having been picked.

    Any of the m rows could have come first, so the clearest loser's p is multiplied by the m(m - 1)/2 pairs. That row
    then leaves the contest, and so on. A row that is truly as good as any seldom falls under `LEVEL`.
    """
    corrected, floor = [1.0] * len(p), 0.0
    for gone, place in enumerate(sorted(range(len(p)), key=p.__getitem__)):
        corrected[place] = floor = min(1.0, max(floor, p[place] * math.comb(len(p) + 1 - gone, 2)))
    return corrected
