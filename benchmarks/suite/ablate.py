"""Take out each rule of `auto`'s blend in turn, on the cached predictions of the whole pool."""

from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.suite.pool import Cached
from benchmarks.suite.tables import print_row
from benchmarks.suite.tasks import calibration_error
from hsitune.methods.base import STAGES
from hsitune.pipeline.blend import calibrating_power, tempered
from hsitune.search import ensembling
from hsitune.search.evidence import Evidence
from hsitune.training.metrics import brier, validation_scores

WITHOUT: dict[str, Any] = {
    "nothing": nullcontext(),
    "the blend: the best trial alone": patch.object(ensembling, "SHORTLIST", 1),
    "the shortlist": patch.object(ensembling, "SHORTLIST", 10**6),
    "allowing for unseen errors": patch.object(ensembling, "UNSEEN", 0),
    "weighing fields by their root": patch.object(Evidence, "weights", property(lambda self: np.ones(len(self.truth)))),
    "calibration": patch.object(ensembling, "calibrating_power", lambda *_, **__: 1.0),
    "finding every class": patch.object(ensembling, "finding_every_class", lambda *_: ()),
    "the classes' shares": patch.object(ensembling, "ROUNDS", 0),
    "keeping shares to points": patch.object(Evidence, "scattered", True),
}


def outcomes(task: Cached) -> list[tuple[float, float, float]]:
    """OA, F1 and calibration error on the scored pixels, without each rule."""
    held, scored, mapped, evidence, rows = task.held, task.scored, task.mapped, task.evidence, []
    truth, kinds = evidence.truth, np.array([[own.get(stage, "none") for stage in STAGES] for own in task.settings])
    order = np.argsort([brier(truth, tempered(found, calibrating_power(found, truth))).sum() for found in held])
    for change in WITHOUT.values():
        with change:
            shortlist = order[: ensembling.SHORTLIST]
            places, blend = ensembling.selected(held[shortlist], kinds[shortlist], evidence)
            members = shortlist[places]
            blend = blend.corrected(ensembling.finding_every_class(blend(held[members]), truth))
            if evidence.scattered:
                blend = blend.corrected(tuple(ensembling.share_factors(blend(mapped[members]), blend(held[members]))))
        scores = validation_scores(task.truth, found := blend(scored[members]))
        rows.append(
            (100 * scores["oa"], 100 * scores["f1"], calibration_error(found.max(1), found.argmax(1) == task.truth))
        )
    return rows


def ablate(tasks: list[Cached]) -> None:
    print_row("Without", "OA", "F1", "Calibration error")
    for name, (oa, f1, error) in zip(WITHOUT, np.mean(list(map(outcomes, tasks)), 0), strict=True):
        print_row(name, oa, f1, f"{error:.3f}")
