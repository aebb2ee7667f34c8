"""Measures of bands that several selectors share. Spectra are pixels × bands, in float64."""

import numpy as np

from hsitune.data.image import Image

EPSILON = float(np.finfo(np.float64).eps)


def exact_spectra(image: Image, limit: int = 50_000) -> np.ndarray:
    """Of the valid pixels, or of a fixed sample of them."""
    return image.spectra(limit).astype(np.float64)


def unit_range(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Scaled to [0, 1], as a whole or along an axis. Constant values become 0."""
    shifted = values - values.min(axis, keepdims=True)
    span = shifted.max(axis, keepdims=True)
    shifted /= np.where(span > 0, span, 1)
    return shifted


def unit_length(values: np.ndarray, axis: int) -> np.ndarray:
    return values / np.maximum(np.linalg.norm(values, axis=axis, keepdims=True), EPSILON)


def standardised(spectra: np.ndarray) -> np.ndarray:
    """Each band at zero mean and unit deviation. A constant band becomes 0."""
    return unit_length(spectra - spectra.mean(0), 0) * np.sqrt(len(spectra))


def band_entropy(spectra: np.ndarray, levels: int = 256) -> np.ndarray:
    """In nats, over evenly spaced levels from the lowest value of any band to the highest."""
    scaled = unit_range(spectra)
    scaled *= levels - 1
    scaled += 0.5
    codes = scaled.astype(np.uint16).T
    shares = np.array([np.bincount(band, minlength=levels) for band in codes]) / len(spectra)
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(1)


def column_distances(values: np.ndarray) -> np.ndarray:
    """Squared Euclidean distances between the columns."""
    products = values.T @ values
    lengths = np.diag(products)
    return np.maximum(lengths[:, None] + lengths - 2 * products, 0)


def best_of_each(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The highest-scoring band of each group; `groups` gives each band's."""
    order = np.argsort(-scores, kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]]


def class_residuals(spectra: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each spectrum less the mean of its class."""
    residuals = spectra.copy()
    for label in np.unique(labels):
        residuals[labels == label] -= spectra[labels == label].mean(0)
    return residuals
