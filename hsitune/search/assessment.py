"""A refitted finalist's scores and small map, both by the path that `hsitune predict` takes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hsitune.cluster.tasks import Tasks
from hsitune.data.image import Pixels
from hsitune.data.labels import class_sizes, from_raster, to_raster
from hsitune.data.scene import Scene
from hsitune.data.splits.split import field_numbers
from hsitune.mapping.tiles import paired
from hsitune.pipeline.blend import reweighed
from hsitune.pipeline.model import Model
from hsitune.search.ensembling import share_factors
from hsitune.search.finalists import Jury, nested_probabilities
from hsitune.study.preview import preview_stride
from hsitune.study.result import Finalist, Tested
from hsitune.study.scores import Scores, score_on, score_out_of_fold
from hsitune.study.views import Views, laid_out, verdicts
from hsitune.training.paired import Tally


@dataclass(frozen=True, eq=False)
class Sketch:
    """A scene classified at `preview_stride`, and at some other pixels."""

    ids: np.ndarray  # over the whole scene; 0 where it was not classified
    shown: np.ndarray  # which cells of the small map are valid
    probabilities: np.ndarray  # of those cells
    pace: float  # seconds for a pixel

    @classmethod
    def of(cls, model: Model, scene: Scene, others: Pixels | None, tasks: Tasks) -> "Sketch":
        stride, on_grid = preview_stride(scene.size), np.zeros(scene.size, bool)
        on_grid[::stride, ::stride] = True
        wanted = on_grid.copy()
        if others:
            wanted[others.rows, others.columns] = True
        ids, took = np.zeros(scene.size, np.int32), 0.0
        small = np.zeros((*on_grid[::stride, ::stride].shape, len(model.classes)), np.float32)
        for tile, (found, lasted) in paired(model.tiles(scene, wanted), partial(tasks.classify, model)):
            ids[tile.rows, tile.columns][tile.wanted] = to_raster(model.ids(found))
            rows, columns = np.nonzero(tile.wanted) + np.array([[tile.rows.start], [tile.columns.start]])
            kept = on_grid[rows, columns]
            small[rows[kept] // stride, columns[kept] // stride] = found[kept]
            took += lasted
        shown = ids[::stride, ::stride] != 0
        return cls(ids, shown, small[shown], took / max(1, int(np.count_nonzero(ids))))


def assess(
    group: int, jury: Jury, finalist: Finalist, model: Model, seconds: float, tasks: Tasks
) -> tuple[Tested, Views, Tally, np.ndarray]:
    """The scores, the small map, each field's hits and the test's ids. `seconds` is what the refit took."""
    plan, about = jury.plan, jury.group
    split, labels = plan.splits[about.split], plan.labels
    sketch = Sketch.of(model, plan.scene, None if split.nested else split.test, tasks)
    factors = _share_correction(jury, sketch.probabilities)
    if split.nested:
        scores, judged, found = nested_scores([jury], factors)
    else:
        found = from_raster(sketch.ids[split.test.rows, split.test.columns])
        scores, judged = score_on(split.test, found, labels), verdicts(plan.scene.size, split.test, found)
    picture, confidence = laid_out(model, sketch.shown, reweighed(sketch.probabilities, factors))
    sizes = class_sizes(picture)
    tested = Tested(
        group=group,
        label=about.label,
        repeat=about.repeat,
        finalist=finalist,
        test=scores,
        window=model.window,
        size=sum(member.model.size for member in model.members),
        train_seconds=seconds,
        test_seconds=sketch.pace * len(split.test),
        mapped={id_: sizes.get(id_, 0) / max(1, len(sketch.probabilities)) for id_ in model.classes},
        factors=factors,
    )
    reached = split.test[np.arange(len(found))]
    tally = Tally.of(reached.labels == found, field_numbers(labels, reached))
    return tested, Views(picture, confidence, judged), tally, found


def _share_correction(jury: Jury, mapped: np.ndarray) -> tuple[float, ...]:
    """Points are often a quota for each class. Fields are left alone: their ground may be unlike the rest."""
    points = jury.on_points
    if (unscored := jury.plan.past.unscored).any():  # they may hold a class of which validation says nothing
        points &= set(jury.plan.splits[0].train.labels) == set(jury.plan.splits[0].test.labels)
    if points and jury.weighs and jury.plan.objective in ("oa", "kappa") and jury.verdict and len(mapped):
        return tuple(share_factors(mapped, jury.verdict.probabilities, 1 - unscored.mean()).tolist())
    return ()


def nested_scores(juries: list[Jury], factors: tuple[float, ...]) -> tuple[Scores, np.ndarray, np.ndarray]:
    """The scores, the `verdicts` and the ids from choosing among those groups' trials, which lie on one split."""
    plan, probabilities = juries[0].plan, nested_probabilities(juries)
    split = plan.splits[juries[0].group.split]
    predicted = np.unique(split.train.labels)[reweighed(probabilities, factors).argmax(1)]
    return score_out_of_fold(split, predicted, plan.labels), verdicts(plan.scene.size, split.test, predicted), predicted
