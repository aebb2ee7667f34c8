"""A split as a table of sides, which a later split of more labels can keep to.

It has a column for each labelled pixel. The first row parts training from test, and each other row is a fold.
"""

from dataclasses import replace

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.splits.split import Split
from hsitune.data.splits.territory import FIT, HELD, NEITHER, divide, near

NEW = 2  # the side of a pixel that no split has placed


def places_among(pixels: Pixels, part: Pixels) -> np.ndarray:
    """The indices of a part's pixels. `pixels` are row by row."""
    every, some = (each.rows.astype(np.int64) << 32 | each.columns for each in (pixels, part))
    return np.searchsorted(every, some)


def sides_of(split: Split, pixels: Pixels) -> np.ndarray:
    sides, train = np.full((1 + len(split.folds), len(pixels)), NEITHER, np.int8), places_among(pixels, split.train)
    sides[0, places_among(pixels, split.test)] = HELD
    sides[0, train] = FIT
    for side, (fit, held) in zip(sides[1:], split.folds, strict=True):
        side[train[fit]], side[train[held]] = FIT, HELD
    return sides


def with_sides(split: Split, pixels: Pixels, sides: np.ndarray) -> Split:
    """A fold that holds nothing out is dropped."""
    train = sides[0] == FIT
    folds = tuple((np.flatnonzero(side == FIT), np.flatnonzero(side == HELD)) for side in sides[1:, train])
    split = replace(split, train=pixels[train], folds=tuple(fold for fold in folds if len(fold[1])))
    return replace(split, test=split.validation if split.nested and split.folds else pixels[sides[0] == HELD])


def folds_in(sides: np.ndarray) -> np.ndarray:
    """The fold that holds each pixel out, or -1."""
    held = sides[1:] == HELD
    return np.where(held.any(0), held.argmax(0), -1)


def extended(
    pixels: Pixels,
    fields: np.ndarray,
    side: np.ndarray,
    share: float,
    gap: int,
    rng: np.random.Generator,
    spent: np.ndarray | None = None,
) -> np.ndarray:
    """As `divide`, but only for the NEW pixels. One that lies by a side, or in its field, can join no other."""
    side, holdable = side.copy(), np.ones(len(side), bool) if spent is None else ~spent
    known, cut = np.isin(pixels.labels, pixels.labels[side != NEW]), _on_both(fields, side)

    def tied(taker: int) -> np.ndarray:
        return near(pixels, side == taker, gap) | (np.isin(fields, fields[side == taker]) & ~cut)

    waiting = 0
    while waiting != (waiting := int(np.sum(side == NEW))):
        side[(side == NEW) & tied(FIT) & ~tied(HELD)] = FIT
        side[(side == NEW) & tied(HELD) & ~tied(FIT) & holdable] = HELD
    if (free := (side == NEW) & ~tied(FIT) & ~tied(HELD)).any():
        side[free] = divide(pixels[free], fields[free], share, gap, rng, spent=~holdable[free])
        # `divide` took a class's only new field for its only one.
        side[free & known & _on_both(fields, side)] = FIT
        side[free & (side == HELD) & near(pixels, side == FIT, gap)] = NEITHER
    return np.where(side == NEW, NEITHER, side)


def _on_both(fields: np.ndarray, side: np.ndarray) -> np.ndarray:
    return np.isin(fields, np.intersect1d(fields[side == FIT], fields[side == HELD]))
