"""Ground that several images show. A split counts it once, and puts all its showings in one set."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hsitune.data.collection.boxes import connected
from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.splits.split import Split, showing


def drawn_once(labels: Labels, draw: Callable[[np.ndarray], Split]) -> Split:
    """A random split of a raster of ids, drawn among the cells of the ground."""
    if not labels.ground:
        return draw(labels.ids)
    every, ids = Pixels.on(labels), np.zeros_like(labels.ids)
    _, first, cell = np.unique(every.spots, return_index=True, return_inverse=True)
    where = every.rows[first], every.columns[first]
    ids[where] = labels.ids[where]
    split = draw(ids)
    ids[where] = np.arange(len(first))
    trained, tested = (ids[part.rows, part.columns] for part in (split.train, split.test))
    own = cell[taken := np.isin(cell, trained)]
    folds = tuple((showing(own, trained[fit]), showing(own, trained[held])) for fit, held in split.folds)
    note = f"The {len(every):,} labelled pixels show {len(first):,} places. Each is drawn once, with all that show it."
    notes = (*split.notes, *(note,) * (len(first) < len(every)))
    return replace(split, train=every[taken], folds=folds, test=every[np.isin(cell, tested)], notes=notes)


def twinned(field: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """One number for fields that mostly cover each other, such as a plot whose crop has changed."""
    order = np.argsort(spots, kind="stable")
    pairs = np.column_stack([field[order[:-1]], field[order[1:]]])[np.diff(spots[order]) == 0]
    pairs, shared = np.unique(pairs, axis=0, return_counts=True)
    sizes = np.bincount(field)
    return connected(len(sizes), pairs[2 * shared > sizes[pairs].max(1, initial=0)])[field]
