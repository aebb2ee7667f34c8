"""With 5% of the points or fields given another class, the share of those that the audit's first 10% hold."""

import math
from collections.abc import Iterator

import numpy as np

from benchmarks.labelling.bench import Bench
from hsitune.data.labels import Labels
from hsitune.data.splits.split import fields
from hsitune.labelling.audit import suspects
from hsitune.search.audit import held_out

FLIPPED, FIRST, FEWEST = 0.05, 0.1, 48
HEADINGS = ["Points", "Fields as polygons", "Fields as a raster"]


def measure(bench: Bench, rng: np.random.Generator) -> list[float]:
    points, half = (bench.tasks[kind].given * bench.survey.valid for kind in ("points", "half"))
    numbers = np.cumsum(points > 0).reshape(points.shape) * (points > 0)
    cases = (points, numbers, False), (half, fields(half), True), (half, fields(half), False)
    return [100 * np.mean(list(_trials(bench, *case, rng))) for case in cases]


def _trials(bench: Bench, ids: np.ndarray, unit: np.ndarray, drawn: bool, rng: np.random.Generator) -> Iterator[bool]:
    """Whether each wrong label is found, in as many audits as flip enough. `drawn` units are given as polygons."""
    flipped = 0
    while flipped < FEWEST:
        new, wrong = _flipped(ids, unit, rng)
        split, data, opinion = bench.validated(labels := Labels(new, polygons=unit if drawn else None))
        first = suspects(labels, held_out(split, data, opinion.probabilities))[: math.ceil(FIRST * unit.max())]
        yield from np.isin(wrong, [unit[each.row, each.column] for each in first])
        flipped += len(wrong)


def _flipped(ids: np.ndarray, unit: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The new ids, and the wrong units. It draws again if one class is all that is left."""
    wrong, new = 1 + rng.choice(unit.max(), max(1, round(FLIPPED * unit.max())), replace=False), ids.copy()
    for each in wrong:
        new[unit == each] = rng.choice(np.setdiff1d(ids, [0, *ids[unit == each]]))
    return (new, wrong) if len(np.unique(new[new > 0])) > 1 else _flipped(ids, unit, rng)
