"""From stored values to physical ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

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
        """In place, on float32 values of these bands."""
        with np.errstate(over="ignore", invalid="ignore"):
            if (self.scale != 1).any():
                values *= self.scale[bands].astype(np.float32)
            if self.offset.any():
                values += self.offset[bands].astype(np.float32)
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
