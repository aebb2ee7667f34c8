"""Values that stand for no measurement, whether or not the file says so."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hsitune.data.fingerprints import FEWEST_BANDS, fingerprints

LOWEST = float(np.finfo(np.float32).min)
RARE = 0.01  # the share of pixels, at either end of a band's range, that may be wild
FENCE = 2  # a value is wild this many widths of its band's ordinary range beyond that range
ABSURD = 10_000  # times the brightest ordinary pixel
FEWEST_PIXELS = 20  # from which to say what is ordinary
MOST_SPECTRA = 8


def as_float32(values: np.ndarray | float) -> np.ndarray:
    """A copy. The lowest float64, a usual no-data value, becomes infinite, and so counts as missing."""
    with np.errstate(over="ignore"):
        return np.array(values, np.float32, order="C")


def ordinary_range(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each band's lowest and highest value, but for a few pixels."""
    ordered, few = np.sort(spectra, axis=0), max(3, int(RARE * len(spectra)))
    return ordered[few], ordered[-1 - few]


def complete(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of pixels × bands with NaN for no-data: the bands that are mostly there, and the pixels that have them all."""
    present = np.isfinite(sample).sum(0)
    bands = np.flatnonzero(present > present.max(initial=0) / 2)
    return bands, sample[:, bands][np.isfinite(sample[:, bands]).all(1) & bool(len(bands))]


@dataclass(frozen=True, eq=False)
class Fill:
    """Rules on stored values, as float32."""

    flat: tuple[float, ...] = (-9999, -32768, -32767, 65535, LOWEST, 32767, -999, -99999)  # if in every band
    limit: float = 1e30  # of a measurement's magnitude
    spectra: tuple[np.ndarray, ...] = ()  # over all bands; NaN matches anything

    def values(self, values: np.ndarray, nodata: float | None) -> np.ndarray:
        """Which entries hold no measurement. A lone zero is one, even where zero marks no-data."""
        missing = ~((values > max(LOWEST, -self.limit)) & (values < self.limit))
        for fill in {-9999, nodata or -9999}:
            missing |= values == as_float32(fill)
        return missing

    def lacking(self, values: np.ndarray, nodata: float | None) -> np.ndarray:
        """Which pixels have such an entry. Most rows of a scene are cleared by their extremes alone."""
        if values.ndim < 3 or not values.size:
            return np.asarray(self.values(values, nodata).any(-1))
        low, high = values.min((1, 2)), values.max((1, 2))
        doubtful = self.values(low, nodata) | self.values(high, nodata)
        for fill in as_float32(np.array([-9999, nodata or -9999])):
            doubtful |= (low < fill) & (fill < high)
        lacking = np.zeros(values.shape[:2], bool)
        for row in np.flatnonzero(doubtful):
            lacking[row] = self.values(values[row], nodata).any(-1)
        return lacking

    def pixels(self, values: np.ndarray, bands: list[int] | slice = slice(None)) -> np.ndarray:
        """Which pixels are fill as a whole, as the borders of a flight line are. `values` has only `bands`."""
        filled = np.isin(values[..., 0], as_float32(np.array((0, *self.flat)[values.shape[-1] < 3 :])))
        suspects = values[filled]
        filled[filled] = (suspects == suspects[:, :1]).all(-1)
        for spectrum in (spectrum[bands] for spectrum in self.spectra):
            if len(telling := np.flatnonzero(~np.isnan(spectrum))):
                same = values[..., telling[0]] == spectrum[telling[0]]
                same[same] = (values[same][:, telling] == spectrum[telling]).all(-1)
                filled |= same
        return filled

    def blanked(self, stored: np.ndarray, nodata: float | None, shown: np.ndarray | bool = True) -> np.ndarray:
        """A float32 copy with NaN for no-data. `shown` is the file's mask."""
        values = as_float32(stored)
        missing = self.values(values, nodata)
        missing[self.pixels(values) | np.logical_not(shown)] = True
        values[missing] = np.nan
        return values


FIRST_RULES = Fill(Fill.flat[:5], np.inf)  # those that models of format 1 were trained under


def find_fill(sample: np.ndarray) -> Fill:
    """What is plainly fill among pixels × bands, in which all that is known to be fill is NaN already."""
    bands, spectra = complete(sample)
    _, first, counts = np.unique(fingerprints(spectra), return_index=True, return_counts=True)
    spectra = spectra[first]  # each once, so that a wide border weighs no more than a pixel
    if len(spectra) < FEWEST_PIXELS:
        return Fill()
    brightest = float(ordinary_range(np.abs(spectra).max(1))[1])
    limit = min(Fill.limit, ABSURD * brightest or Fill.limit)
    low, high = ordinary_range(spectra)
    if np.count_nonzero(varying := low < high) < 3:
        return Fill(limit=limit)
    spectra, low, high = spectra[:, varying], low[varying], high[varying]

    flat = (spectra == spectra[:, :1]).all(1) & (spectra.shape[1] >= FEWEST_BANDS)
    plain = flat & (flat.mean() < 0.5) & ((spectra[:, 0] < low.min()) | (spectra[:, 0] > high.max()))
    # Fill that a later step has scaled band by band: negative where measurements are not, or repeated far beyond them.
    negative = (spectra < np.minimum(low, 0)) & (low > -high / 4)
    plain |= (negative & (spectra < -high / 2)).all(1)
    far = (spectra < low - FENCE * (high - low)) | (spectra > high + FENCE * (high - low))
    plain |= (counts > 2) & (negative | far).all(1)
    commonest = np.flatnonzero(plain)[np.argsort(-counts[plain], kind="stable")[:MOST_SPECTRA]]
    fills = np.vstack([spectra[commonest], *_partly_filled(spectra)])
    found = np.full((len(fills), sample.shape[1]), np.nan, np.float32)
    found[:, bands[varying]] = fills
    return Fill(limit=limit, spectra=tuple(found))


def _partly_filled(spectra: np.ndarray) -> Iterator[np.ndarray]:
    """Where one detector's border is wider than another's: a usual fill value in its bands, and NaN in the rest."""
    for value in as_float32(np.array(Fill.flat)):
        if not (held := spectra == value).any():
            continue
        wide, rest = held[held.sum(1) >= max(3, held.shape[1] / 4)], spectra[~held.any(1)]
        if len(wide) > RARE * len(spectra) and len(rest) >= FEWEST_PIXELS:
            low, high = ordinary_range(rest)
            if value < low.min() or value > 2 * np.abs(high).max():  # saturation lies near the brightest ground
                patterns, counts = np.unique(wide, axis=0, return_counts=True)
                yield from (np.where(pattern, value, np.nan) for pattern in patterns[counts > len(wide) / MOST_SPECTRA])
