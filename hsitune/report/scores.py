"""A map's scores against labels, by the user's own class ids."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from hsitune.data.image import Pixels
from hsitune.data.splits import fields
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


def score(
    truth: Pixels, predicted: np.ndarray, labels: np.ndarray, names: Mapping[int, str], fold: np.ndarray | None = None
) -> Scores:
    """`predicted` has an id for each of `truth`'s pixels. `labels` is the raster whose fields they lie in.

    With each pixel's `fold`, the predictions are out of fold, and the interval is for new ground.
    """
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
    correct, field = truth.labels == predicted, fields(labels)[truth.rows, truth.columns].astype(np.int64)
    if fold is None:
        interval = oa_interval(correct, field, _blocks(truth))
    else:
        interval = new_ground_interval(correct, field * (fold.max() + 1) + fold, _blocks(truth))
    return Scores(**overall_scores(confusion), oa_interval=interval, classes=classes, confusion=confusion.tolist())


def _blocks(pixels: Pixels) -> np.ndarray:
    """Each pixel's square in the coarsest grid where `BLOCKS` squares are in use. Fields alone may be few, or tiny."""
    rows, columns = pixels.rows - pixels.rows.min(), pixels.columns - pixels.columns.min()
    side = max(rows.max(), columns.max()) + 1
    while True:
        squares = rows // side * (columns.max() // side + 1) + columns // side
        if side == 1 or len(np.unique(squares)) >= BLOCKS:
            return squares
        side = side * 3 // 4
