"""How much of a score the split alone explains."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from hsitune.data.image import Pixels
from hsitune.data.splits.split import Split

SAMPLE = 50_000


def context_figures(split: Split, window: int) -> dict[str, float]:
    return {"overlap": split_overlap(split, window), "position_only_oa": _over_folds(split, position_only_oa)}


def split_overlap(split: Split, window: int) -> float:
    return _over_folds(split, partial(overlap, window=window))


def _over_folds(split: Split, figure: Callable[[Pixels, Pixels], float]) -> float:
    """Under a nested split each fold is set against its own training pixels."""
    pairs = [(split.train, split.test)]
    if split.nested:
        pairs = [(split.train[fit], split.train[held]) for fit, held in split.folds]
    return float(np.average([figure(*pair) for pair in pairs], 0, [len(test) for _, test in pairs]))


def overlap(train: Pixels, test: Pixels, window: int) -> float:
    """The share of test windows, `window` pixels wide, that have a pixel in common with a training window."""
    # A window ends with its image, so it shares nothing with one on another site, however near.
    ours, theirs = (
        each.places if each.sites is None else np.c_[each.places, window * each.sites] for each in (train, test)
    )
    distance, _ = KDTree(ours).query(theirs, p=np.inf, distance_upper_bound=window - 0.5)
    return float(np.isfinite(distance).mean())


def position_only_oa(train: Pixels, test: Pixels) -> float:
    """The accuracy of giving each test pixel the label of the nearest training pixel, with no spectrum at all."""
    if train.cells is not None:  # the ground around several images is too large for a raster
        some = test[np.random.default_rng(0).permutation(len(test))[:SAMPLE]]
        return float((train.labels[KDTree(train.cells).query(some.places)[1]] == some.labels).mean())
    top, left = min(train.rows.min(), test.rows.min()), min(train.columns.min(), test.columns.min())
    bottom, right = max(train.rows.max(), test.rows.max()), max(train.columns.max(), test.columns.max())
    place = np.full((bottom - top + 1, right - left + 1), -1, np.int32)  # in `train`
    place[train.rows - top, train.columns - left] = np.arange(len(train))
    nearest = distance_transform_edt(place < 0, return_distances=False, return_indices=True)
    rows, columns = nearest[:, test.rows - top, test.columns - left]
    return float((train.labels[place[rows, columns]] == test.labels).mean())
