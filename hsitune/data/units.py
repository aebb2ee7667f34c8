"""From stored values to physical ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hsitune.data.fill import FEWEST_PIXELS, complete, ordinary_range

BRIGHTNESS_RATIO = 50  # beyond this, two scenes differ in units and not in light

Factor = float | tuple[float, ...] | None  # one for all bands, one for each, or none stated


def factor(values: Sequence[float] | np.ndarray | float, neutral: float) -> Factor:
    """The shortest form."""
    listed = np.ravel(values).astype(float).tolist()
    return tuple(listed) if len(set(listed)) > 1 else listed[0] if listed and listed[0] != neutral else None


@dataclass(frozen=True, eq=False)
class Units:
    """A stored value times the scale, plus the offset."""

    scale: np.ndarray  # for each band
    offset: np.ndarray

    @classmethod
    def of(cls, bands: int, scale: Factor = None, offset: Factor = None) -> Self:
        return cls(np.full(bands, scale or 1, float), np.full(bands, offset or 0, float))

    def into(self, other: "Units") -> Self:
        """To the values that `other` would store."""
        return type(self)(self.scale / other.scale, (self.offset - other.offset) / other.scale)

    def apply(self, values: np.ndarray, bands: list[int] | slice = slice(None)) -> np.ndarray:
        """In place, on float32 values of these bands. Rounding once gives the same bits however they were stored."""
        if (self.scale != 1).any() or self.offset.any():
            with np.errstate(over="ignore", invalid="ignore"):
                for part in np.array_split(values, min(len(values), values.size >> 16) or 1):
                    part[...] = part * self.scale[bands] + self.offset[bands]
        return values


def level_of(spectra: np.ndarray) -> float:
    """The usual size of a value among pixels × bands, which may hold NaN. NaN if there is none."""
    sizes = np.abs(spectra, dtype=np.float64)
    counts = np.isfinite(sizes).sum(1)
    means = np.nansum(sizes, 1)[counts > 0] / counts[counts > 0]
    return float(means.clip(None, np.quantile(means, 0.98, method="lower")).mean()) if means.any() else np.nan


def apart(level: float, other: float) -> float:
    """How far two levels are from each other, as the logarithm of their ratio."""
    with np.errstate(divide="ignore"):
        return float(np.abs(np.log(level) - np.log(other)))


@dataclass(frozen=True)
class Look:
    """Enough of a scene's values to tell one reading of their units from another."""

    level: float
    low: float = np.nan  # the ends of the ordinary range, averaged over the bands
    high: float = np.nan

    @classmethod
    def of(cls, sample: np.ndarray) -> Self:
        _, spectra = complete(sample)
        ends = np.mean(ordinary_range(spectra), axis=1, dtype=float) if len(spectra) >= FEWEST_PIXELS else ()
        return cls(level_of(sample), *ends)

    def distance(self, other: "Look") -> float:
        """Brightness alone would not do: an offset can make any values as large as any others."""
        distance = apart(self.level, other.level)
        if self.low < self.high and other.low < other.high:
            shift = abs(self.low + self.high - other.low - other.high) / (2 * other.level)
            distance += apart(self.high - self.low, other.high - other.low) + np.log1p(shift)
        return distance
