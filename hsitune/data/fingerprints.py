"""Recognising a pixel by its spectrum, in any crop or copy of its cube."""

import hashlib

import numpy as np

FEWEST_BANDS = 5  # with fewer, different pixels often hold the same values


def fingerprints(spectra: np.ndarray) -> np.ndarray:
    """A 64-bit number for each row of pixels × bands. Stored models hold these, so the recipe must not change."""
    weights = np.frombuffer(hashlib.shake_128(b"spectrum").digest(8 * spectra.shape[1]), "<u8") | np.uint64(1)
    return np.asarray(spectra, np.float32).view(np.uint32) @ weights


def telling_fingerprints(spectra: np.ndarray) -> np.ndarray:
    """The distinct ones, or none if a match would prove nothing."""
    return np.unique(fingerprints(spectra if spectra.shape[1] >= FEWEST_BANDS else spectra[:0]))
