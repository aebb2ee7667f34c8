"""How much of a score the split alone explains."""

import numpy as np
from scipy.spatial import KDTree

from hsitune.data.image import Pixels

MOST_QUERIES = 250_000  # beyond this many test pixels, a fixed random sample of them is scored


def _positions(pixels: Pixels) -> np.ndarray:
    return np.column_stack([pixels.rows, pixels.columns])


def overlap(train: Pixels, test: Pixels, window: int) -> float:
    """The share of test windows, `window` pixels wide, that have a pixel in common with a training window."""
    distance, _ = KDTree(_positions(train)).query(_positions(test), p=np.inf, distance_upper_bound=window - 0.5)
    return float(np.isfinite(distance).mean())


def position_only_oa(train: Pixels, test: Pixels) -> float:
    """The accuracy of giving each test pixel the label of the nearest training pixel, with no spectrum at all."""
    if len(test) > MOST_QUERIES:
        test = test[np.random.default_rng(0).choice(len(test), MOST_QUERIES, replace=False)]
    _, nearest = KDTree(_positions(train)).query(_positions(test))
    return float((train.labels[nearest] == test.labels).mean())
