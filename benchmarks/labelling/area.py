"""How often the intervals of `area` hold the truth, over samples of a map that is cut to the labelled ground."""

import numpy as np

from benchmarks.labelling.bench import Bench
from hsitune.data.labels import Labels
from hsitune.labelling.area import estimate_areas
from hsitune.labelling.class_maps import ClassMap
from hsitune.labelling.reference import Reference
from hsitune.labelling.sample import draw_sample
from hsitune.training.metrics import confusion_matrix

POINTS, SAMPLES, RARE = 300, 300, 0.02
HEADINGS = [
    "All classes",
    f"Those under {RARE:.0%}",
    "The worst",
    "OA",
    "The paper's formula: all classes",
    "Its worst",
]


def measure(bench: Bench, rng: np.random.Generator) -> list[float]:
    truth = bench.truth
    ids = bench.mapped(bench.tasks["points"].given * bench.survey.valid)[1] * (truth > 0)
    maps, oa = [ClassMap("", bench.scene, Labels(ids))], np.mean((ids == truth)[truth > 0])
    classes, sizes = np.unique(truth[truth > 0], return_counts=True)
    held, plain, mapped = [], [], np.array([maps[0].sizes.get(id_, 0) for id_ in classes.tolist()])
    for seed in rng.integers(2**31, size=SAMPLES).tolist():
        places = tuple(np.transpose([(point.row, point.column) for point in draw_sample(maps, POINTS, seed)]))
        areas = estimate_areas(maps, Reference(ids[places], truth[places], {}, True, []))
        found = {row.id: row.interval_pixels for row in areas.classes}
        ends = [*(found.get(id_, (0, 0)) for id_ in classes.tolist()), areas.oa_interval]
        held.append([low - 1e-9 <= true <= high + 1e-9 for (low, high), true in zip(ends, [*sizes, oa], strict=True)])
        counts = confusion_matrix(*(np.searchsorted(classes, each[places]) for each in (ids, truth)), len(classes))
        plain.append(_held_by_the_paper(counts, mapped, sizes))
    *own, of_oa = 100 * np.mean(held, 0)
    own, plain, rare = np.array(own), 100 * np.mean(plain, 0), sizes < RARE * sizes.sum()
    return [own.mean(), own[rare].mean() if rare.any() else np.nan, own.min(), of_oa, plain.mean(), plain.min()]


def _held_by_the_paper(counts: np.ndarray, mapped: np.ndarray, true: np.ndarray) -> np.ndarray:
    shares = counts / (checked := counts.sum(1, keepdims=True)).clip(1)
    variances = mapped**2.0 @ (shares * (1 - shares) / (checked - 1).clip(1))
    return np.abs(mapped @ shares - true) <= 1.96 * np.sqrt(variances) + 1e-9
