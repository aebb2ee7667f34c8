"""With 5% of the points or fields given another class, the share of those that the audit's first 10% hold."""

import math

import numpy as np

from benchmarks.labelling.bench import Bench
from hsitune.data.labels import Labels
from hsitune.data.splits.split import fields
from hsitune.labelling.audit import suspects
from hsitune.search.audit import held_out

FLIPPED, FIRST, REPEATS = 0.05, 0.1, 4
HEADINGS = ["Points", "Fields as polygons", "Fields as a raster"]


def measure(bench: Bench, rng: np.random.Generator) -> list[float]:
    points, half = (bench.tasks[kind].given * bench.survey.valid for kind in ("points", "half"))
    numbers = np.cumsum(points > 0).reshape(points.shape) * (points > 0)
    found = []
    for _ in range(REPEATS):
        one, other = _flipped(points, numbers, rng), _flipped(half, fields(half), rng)
        cases = (
            (Labels(one[0]), *one[1:]),
            (Labels(other[0], polygons=other[1]), *other[1:]),
            (Labels(other[0]), *other[1:]),
        )
        found.append([_held(bench, *case) for case in cases])
    return (100 * np.mean(found, 0)).tolist()


def _flipped(ids: np.ndarray, unit: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, set[int]]:
    """The new ids, the units, and the wrong ones among those. It draws again if one class is all that is left."""
    wrong, new = 1 + rng.choice(unit.max(), max(1, round(FLIPPED * unit.max())), replace=False), ids.copy()
    for each in wrong:
        new[unit == each] = rng.choice(np.setdiff1d(ids, [0, *ids[unit == each]]))
    return (new, unit, set(wrong.tolist())) if len(np.unique(new[new > 0])) > 1 else _flipped(ids, unit, rng)


def _held(bench: Bench, labels: Labels, unit: np.ndarray, wrong: set[int]) -> float:
    split, data, opinion = bench.validated(labels)
    first = suspects(labels, held_out(split, data, opinion.probabilities))[: math.ceil(FIRST * unit.max())]
    return len(wrong & {unit[each.row, each.column] for each in first}) / len(wrong)
