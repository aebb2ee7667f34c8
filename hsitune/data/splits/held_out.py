"""A test set that the user names, with the default split's folds in the rest."""

from dataclasses import replace

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.splits.nested import GAP, MARGIN, SOME, named, nested_split
from hsitune.data.splits.split import Split, field_numbers, scattered
from hsitune.data.splits.territory import SPECKS, near
from hsitune.errors import UserError


def held_out_split(
    labels: Labels, valid: np.ndarray, region: np.ndarray, folds: int, seed: int, kept: np.ndarray | None = None
) -> Split:
    """The labels in `region` are the test. The rest of their fields, and labels beside them, are in no set."""
    pixels = Pixels.on(labels)
    field, tested = field_numbers(labels, pixels), region[pixels.rows, pixels.columns]
    if not tested.any():
        raise UserError("No label lies in split.test, so nothing can be scored. It picks among those of data.labels.")
    touched = np.isin(field, field[tested])
    free = ~touched & ~near(pixels, tested, 0 if scattered(field, pixels.showings) else MARGIN)
    beyond, within = ~near(pixels, tested, GAP), []
    for label in np.unique(pixels.labels[touched & beyond]).tolist():
        if free[own := pixels.labels == label].sum() < SPECKS * own.sum():
            free |= own & beyond
            within.append(label)
    if len(np.unique(pixels.labels[free])) < 2:
        raise UserError(
            "Under two classes are labelled away from the ground of split.test, whichever scenes show it. Hold out "
            "less. To score another date of the same fields, leave it out of data and use `hsitune evaluate`."
        )
    rest, polygons = np.zeros_like(labels.ids), np.zeros(labels.ids.shape, np.int32)
    where = pixels.rows[free], pixels.columns[free]
    rest[where], polygons[where] = labels.ids[where], field[free]
    kept, test = None if kept is None else kept[free], pixels[tested]
    inner = nested_split(replace(labels, ids=rest, polygons=polygons), valid, folds, seed, kept)

    notes = []
    if lost := np.count_nonzero(~free & ~tested):
        notes.append(f"{lost:,} labelled pixels lie in or beside the test's fields, and are kept from the trials.")
    if within:
        notes.append(f"{named(within)} only in fields that split.test cuts, so the score is within-field.")
    if untrained := np.setdiff1d(test.labels, inner.train.labels).tolist():
        notes.append(f"{named(untrained)} only in split.test, so the tested model cannot get it right.")
    widest = inner.widest or (GAP + 1 if np.isin(test.labels, within).mean() > SOME else None)
    return Split(inner.train, inner.folds, test, tuple(within), tuple(notes), widest=widest)
