"""What a model's training scenes looked like, and how far other ground is from that."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

FEWEST_PIXELS = 40
COMPONENTS = 24
LANDMARKS = 512
KEPT_SPECTRA = 2048
DARK = 0.1  # of the usual brightness: in darker ground, noise would pass for a difference
MARGIN = 1.5  # times the distance within which 99% of the training scenes lie
CHUNK = 1024  # pixels, so that their distances stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Appearance:
    """Spectra x and y are |x − y| / √(|x| |y|) apart, so dark and bright ground are judged alike."""

    scale: np.ndarray  # divides each band
    basis: np.ndarray  # bands × components, orthonormal
    landmarks: np.ndarray  # spectra × components: some at random, and the rest as far from those as can be
    reach: np.ndarray  # one number: the distance from the nearest landmark at which ground becomes unfamiliar
    spectra: np.ndarray  # a random sample, scaled, as float16

    @classmethod
    def of(cls, spectra: np.ndarray) -> Self | None:
        """From valid pixels × bands all over the scenes. None if there are too few to tell."""
        spectra = without_glints(spectra)
        if len(spectra) < FEWEST_PIXELS or not (usual := np.abs(spectra).mean(0, dtype=float)).any():
            return None
        scale = ((usual + usual.mean()) / 2).astype(np.float32)
        scaled = np.random.default_rng(0).permutation(spectra / scale).astype(np.float32)
        shapes = scaled[:KEPT_SPECTRA] / _sizes(scaled[:KEPT_SPECTRA])[:, None]
        basis = np.linalg.eigh(shapes.T.astype(float) @ shapes)[1][:, ::-1][:, :COMPONENTS].astype(np.float32)
        held, pool = np.split(scaled, [len(scaled) // 4])
        landmarks = _spread(pool @ basis, len(scale))
        reach = max(MARGIN * np.quantile(_nearest(held, basis, landmarks), 0.99), 0.01)
        return cls(scale, basis, landmarks, np.array([reach], np.float32), scaled[:KEPT_SPECTRA].astype(np.float16))

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {each.name: np.ascontiguousarray(getattr(self, each.name)) for each in fields(self)}

    def distance(self, spectra: np.ndarray) -> np.ndarray:
        """Of each of pixels × bands from the nearest training ground, as a share of their brightness."""
        return _nearest(spectra / self.scale, self.basis, self.landmarks)

    def unfamiliarity(self, spectra: np.ndarray) -> np.ndarray:
        """The same in steps of `reach`: above 1, a pixel is unfamiliar."""
        return self.distance(spectra) / self.reach

    def gain(self, spectra: np.ndarray) -> float:
        """The factor that makes these pixels as bright as the training ground of the same spectral shape."""
        scaled = spectra / self.scale.astype(float)
        sizes = np.linalg.norm(self.landmarks, axis=1)
        alike = (scaled @ self.basis @ (self.landmarks.T / sizes.clip(1e-30))).argmax(1)
        return float(np.median(sizes[alike] / np.linalg.norm(scaled, axis=1).clip(1e-30)))


def without_glints(spectra: np.ndarray) -> np.ndarray:
    """A few wild pixels would outweigh all the others."""
    peaks = np.abs(spectra).max(1)
    return spectra[peaks <= 3 * np.quantile(peaks, 0.98, method="lower")] if len(peaks) else spectra


def _sizes(scaled: np.ndarray, bands: int | None = None) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", scaled, scaled) + DARK**2 * (bands or scaled.shape[1]))


def _terms(scores: np.ndarray, sizes: np.ndarray, bands: int) -> tuple[np.ndarray, np.ndarray]:
    """Two forms of each spectrum, such that the first of x times the second of y is their squared distance."""
    unit = np.column_stack([scores, np.full_like(sizes, DARK * bands**0.5)]) / sizes[:, None]
    return np.column_stack([sizes, 1 / sizes, unit]), np.column_stack([1 / sizes, sizes, -2 * unit])


def _nearest(scaled: np.ndarray, basis: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    bands, squares = len(basis), np.empty(len(scaled), np.float32)
    _, theirs = _terms(landmarks, _sizes(landmarks, bands), bands)
    for start in range(0, len(scaled), CHUNK):
        part = scaled[start : start + CHUNK].clip(-1e12, 1e12)  # whose squares fit a float32
        squares[start : start + CHUNK] = (theirs @ _terms(part @ basis, _sizes(part), bands)[0].T).min(0)
    return np.sqrt(squares.clip(0))


def _spread(scores: np.ndarray, bands: int) -> np.ndarray:
    """The first few, and then always the one farthest from those taken, so that rare ground has a landmark too."""
    ours, theirs = _terms(scores, _sizes(scores, bands), bands)
    taken = list(range(min(LANDMARKS // 2, len(scores))))
    squares = (theirs[taken] @ ours.T).min(0)
    while len(taken) < min(LANDMARKS, len(scores)):
        taken.append(int(squares.argmax()))
        np.minimum(squares, ours @ theirs[taken[-1]], out=squares)
    return scores[taken]
