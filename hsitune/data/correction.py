"""A new date's gain and haze, found from its spectra alone.

Matching each band's mean and deviation is exact if the ground is the same, and ruinous if the classes' shares differ.
So, as in iterative closest points, each pixel is also paired with the most similar training spectrum, a gain and an
offset that are smooth across the bands are fitted to the pairs, and the two steps repeat.
"""

import numpy as np
from numpy.polynomial.legendre import legvander

from hsitune.data.appearance import FEWEST_PIXELS, Appearance, without_glints
from hsitune.data.units import Units

PIXELS = 768
GROUPS = 48  # of similar pixels. Their means are fitted, since noise would bias the gain
COMPONENTS = 16  # in which pixels are paired
DEGREE = 10
ROUNDS = 12
GAIN_PRIOR, OFFSET_PRIOR = 0.02, 0.04  # weights of the pull towards no change, which settles what one class cannot
NOISE = 3e-4  # the least that is assumed, as a share of the usual value


def find_correction(appearance: Appearance, spectra: np.ndarray, centres: np.ndarray, nearer: float) -> Units | None:
    """What brings these pixels × bands to the training scenes' light, if it brings them `nearer` times nearer."""
    scaled = np.random.default_rng(0).permutation(without_glints(spectra) / appearance.scale)
    if len(scaled) < FEWEST_PIXELS:
        return None
    known, unchanged = appearance.spectra.astype(np.float32), Units.of(len(centres))
    pairing = _Pairing(known, scaled[:PIXELS], centres)
    spread = np.divide(known.std(0), scaled.std(0), out=np.ones(len(centres)), where=scaled.std(0) * known.std(0) > 0)
    moments = Units(spread, known.mean(0) - spread * scaled.mean(0))
    best = min((moments, pairing.refined(unchanged), pairing.refined(moments)), key=pairing.misfit)
    if nearer * pairing.misfit(best) > pairing.misfit(unchanged):
        return None
    return Units(best.scale, best.offset * appearance.scale)


class _Pairing:
    def __init__(self, known: np.ndarray, new: np.ndarray, centres: np.ndarray) -> None:
        bands = len(centres)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(known.T) + np.cov(new.T)))
        variances = variances.clip(0) + 4 * np.median(variances.clip(0)) + NOISE**2 * bands
        # Ground and noise vary little along most axes, so a shift along those is the light's doing.
        self.whitening = axes / np.sqrt(variances)
        self.precision = self.whitening @ self.whitening.T
        self.view = (axes / variances**0.25)[:, -COMPONENTS:].astype(np.float32)
        self.known, self.new, self.seen = known, new, known @ self.view
        self.curves = legvander(2 * (centres - centres.min()) / (np.ptp(centres) or 1) - 1, min(DEGREE, bands // 3))
        group = _closest(new - new.mean(0), new[:GROUPS] - new.mean(0))
        members = group == np.unique(group)[:, None]
        self.counts = members.sum(1)
        self.averaging = (members / self.counts[:, None]).astype(np.float32)
        self.means = self.averaging @ new

    def _paired(self, units: Units) -> tuple[np.ndarray, np.ndarray]:
        """For each group: the mean of its pixels' closest training spectra, and how far that is from its own."""
        seen = (self.new * units.scale + units.offset).astype(np.float32) @ self.view
        partners = self.averaging @ self.known[_closest(seen, self.seen)]
        misses = np.linalg.norm((self.means * units.scale + units.offset - partners) @ self.whitening, axis=1)
        return partners, misses + 1e-3

    def misfit(self, units: Units, misses: np.ndarray | None = None) -> float:
        """Dimming the spectra makes any misses smaller, so that is allowed for."""
        usual = np.exp(np.average(np.log(self._paired(units)[1] if misses is None else misses), weights=self.counts))
        return float(usual / min(1, np.median(units.scale)))

    def refined(self, units: Units) -> Units:
        """Weighted least squares on new = gain × partner + haze, in whitened terms."""
        curves, terms = self.curves, self.curves.shape[1]
        prior = np.outer([GAIN_PRIOR, OFFSET_PRIOR], (1 + np.arange(terms) / 2) ** 2).ravel()
        tried = {}
        for _ in range(ROUNDS):
            partners, misses = self._paired(units)
            tried[units] = self.misfit(units, misses)
            weights = self.counts / (1 + (misses / np.median(misses)) ** 2)  # new ground counts little
            weights = weights[:, None] / weights.sum()
            precision, ones = self.precision * np.outer(units.scale, units.scale), np.ones_like(partners)
            # Regressing on either side alone would shrink the gain or inflate it, so a mix is the instrument.
            sides = weights * (3 * partners + self.means * units.scale + units.offset) / 4, weights * ones
            blocks = [
                [curves.T @ (precision * (side.T @ term)) @ curves for term in (partners, ones)] for side in sides
            ]
            excess = (self.means - partners) @ precision
            target = np.concatenate([(side * excess).sum(0) @ curves for side in sides])
            fitted = np.linalg.solve(np.block(blocks) + np.diag(prior * np.median(misses) ** 2), target)
            gain = (1 + curves @ fitted[:terms]).clip(0.05)
            units = Units(1 / gain, -curves @ fitted[terms:] / gain)
        return min(tried, key=tried.__getitem__)  # what no gain or haze explains can make the rounds drift


def _closest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (np.square(others).sum(1) / 2 - points @ others.T).argmin(1)
