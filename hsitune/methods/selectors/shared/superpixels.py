"""Entropy-rate superpixels of the first principal component."""

import math

import numpy as np

from hsitune.data.image import Image
from hsitune.methods.reducers.base import covariance, eigenpairs
from hsitune.methods.selectors.shared.band_statistics import unit_range

# A larger scene is thinned to about this many pixels.
MOST_PIXELS = 60_000
SIGMA = 5.0  # in grey levels


def thinned(image: Image) -> tuple[np.ndarray, np.ndarray]:
    """The spectra, scaled as a whole to [0, 1], of the valid pixels on an even grid; and that grid's validity."""
    step = math.ceil(math.sqrt(np.count_nonzero(image.valid) / MOST_PIXELS))
    corners = [np.s_[row::step, column::step] for row in range(step) for column in range(step)]
    grid = max(corners, key=lambda grid: np.count_nonzero(image.valid[grid]))  # no-data may have a period too
    valid = image.valid[grid]
    return unit_range(image.values[grid][valid].astype(np.float64)), valid


def principal_greys(spectra: np.ndarray, count: int) -> np.ndarray:
    """Pixels × `count`: the leading components of the range-scaled bands, together rounded to 0 to 255."""
    scaled = unit_range(spectra, 0)
    scaled -= scaled.mean(0)
    return np.round(255 * unit_range(scaled @ eigenpairs(covariance(scaled))[1][:, :count]))


def grid_edges(grey: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both ends and the weight of each link between 8-neighbours. `grey` holds the valid pixels, row by row."""
    index = np.full(np.add(valid.shape, 2), -1)
    index[1:-1, 1:-1][valid] = np.arange(len(grey))
    rows, columns = np.nonzero(valid)
    down, across = np.array([0, 1, 1, 1]), np.array([1, -1, 0, 1])
    neighbours = index[rows[:, None] + 1 + down, columns[:, None] + 1 + across]
    starts, direction = np.nonzero(neighbours >= 0)
    ends = neighbours[starts, direction]
    squared = (grey[starts] - grey[ends]) ** 2 * (down**2 + across**2)[direction]
    return np.ascontiguousarray(starts), ends, np.exp(-squared / (2 * SIGMA**2))


def superpixels(spectra: np.ndarray, valid: np.ndarray, count: int) -> np.ndarray:
    """Each valid pixel's region, from 0. There are `count` regions, or one a pixel if there are fewer pixels."""
    from hsitune.kernels.entropy_rate import merge

    grey = principal_greys(spectra, 1)[:, 0]
    starts, ends, weights = grid_edges(grey, valid)
    regions = np.arange(len(grey))
    if total := 2 * weights.sum():
        loops = np.bincount(np.r_[starts, ends], np.r_[weights, weights], len(grey))
        regions = np.unique(merge(starts, ends, weights / total, loops / total, count), return_inverse=True)[1]
    sizes = np.bincount(regions)
    if len(sizes) <= count:
        return regions
    # No-data has cut the scene into more islands than that, so those of like brightness are pooled.
    rank = np.argsort(np.argsort(np.bincount(regions, grey) / sizes, kind="stable"))
    return (rank * count // len(sizes))[regions]


def by_region(values: np.ndarray, regions: np.ndarray) -> list[np.ndarray]:
    return np.split(values[np.argsort(regions, kind="stable")], np.bincount(regions).cumsum()[:-1])
