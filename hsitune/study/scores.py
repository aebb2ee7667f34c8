"""A map's scores against labels, by the user's own class ids."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from pydantic import BaseModel

from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.splits.split import Split, field_numbers, fields
from hsitune.training.metrics import class_scores, confusion_matrix, new_ground_interval, oa_interval, overall_scores

BLOCKS = 40


class ClassScores(BaseModel):
    id: int
    name: str
    pixels: int
    precision: float  # user's accuracy
    recall: float  # producer's accuracy
    specificity: float
    f1: float
    g_mean: float


class Scores(BaseModel):
    oa: float
    aa: float
    kappa: float
    precision: float
    recall: float
    specificity: float
    f1: float
    g_mean: float
    oa_interval: tuple[float, float]  # 95%, with whole fields and whole blocks as the sample
    classes: list[ClassScores]
    confusion: list[list[int]]  # true classes by predicted ones, in the order of `classes`


def score(truth: Pixels, predicted: np.ndarray, labels: np.ndarray, names: Mapping[int, str]) -> Scores:
    """`predicted` has an id for each of `truth`'s pixels. `labels` is the raster whose fields they lie in."""
    interval = oa_interval(truth.labels == predicted, fields(labels)[truth.rows, truth.columns], _blocks(truth))
    return _scores(truth, predicted, names, interval)


def score_on(truth: Pixels, predicted: np.ndarray, labels: Labels) -> Scores:
    """The same, on the ground: a field that several images show counts once."""
    if not labels.ground:
        return score(truth, predicted, labels.ids, labels.names)
    groupings = field_numbers(labels, truth), _blocks(truth)
    return _scores(
        truth, predicted, labels.names, oa_interval(truth.labels == predicted, *groupings, showings=truth.showings)
    )


def score_out_of_fold(split: Split, predicted: np.ndarray, labels: Labels) -> Scores:
    """`predicted` has an id for the pixels of a nested split's first folds, or of all."""
    reached = np.arange(len(predicted))
    truth, fold = split.test[reached], split.fold[reached]
    correct, pieces = truth.labels == predicted, field_numbers(labels, truth).astype(np.int64) * len(split.folds) + fold
    images = [truth.sites] if truth.sites is not None and split.whole_images else []
    interval = partial(new_ground_interval, showings=truth.showings)
    low, high = interval(correct, pieces, _blocks(truth), *images)
    if (whole := ~np.isin(truth.labels, split.within_field)).mean() > 0.5:
        # On other fields, a class that was scored within its own may do no better than the rest.
        low = min(low, interval(correct[whole], pieces[whole], _blocks(truth[whole]))[0])
    return _scores(truth, predicted, labels.names, (low, high))


def _scores(truth: Pixels, predicted: np.ndarray, names: Mapping[int, str], interval: tuple[float, float]) -> Scores:
    ids = np.union1d(truth.labels, predicted)
    confusion = confusion_matrix(np.searchsorted(ids, truth.labels), np.searchsorted(ids, predicted), len(ids))
    by_class = class_scores(confusion)
    classes = [
        ClassScores(
            id=id_,
            name=names.get(id_, ""),
            pixels=int(confusion[place].sum()),
            **{name: values[place] for name, values in by_class.items()},
        )
        for place, id_ in enumerate(ids.tolist())
    ]
    return Scores(**overall_scores(confusion), oa_interval=interval, classes=classes, confusion=confusion.tolist())


def _blocks(pixels: Pixels) -> np.ndarray:
    """Each pixel's square in the coarsest grid where `BLOCKS` squares are in use. Fields alone may be few, or tiny."""
    rows, columns = (pixels.places - pixels.places.min(0)).T
    side = max(rows.max(), columns.max()) + 1
    while True:
        squares = rows // side * (columns.max() // side + 1) + columns // side
        if side == 1 or len(np.unique(squares)) >= BLOCKS:
            return squares
        side = side * 3 // 4
