"""Trains every setting of the grid to its end, as a trial would, and keeps its curves."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.replay.problem import grid
from hsitune.cluster.cores import use_threads
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.pipeline import Params
from hsitune.pipeline.validation import Validation
from hsitune.spec.plan import Plan
from hsitune.training.context import Context

CURVES = Path(__file__).parent / "curves"
COLUMNS = ("oa", "brier", "loss", "test", "seconds")


class Trainer:
    def __init__(self, plan: Plan) -> None:
        self.data, self.cache = plan.training_sets(plan.splits)[0], Cache()
        self.test = plan.splits[0].test.indexed(self.data.classes)

    def epochs(self, params: Params) -> Iterator[tuple[float, ...]]:
        """Each epoch's `COLUMNS`. `test` is of the best epoch so far by validation, and its time is not counted."""
        data, test = self.data, self.test
        validation = Validation(params, data, "oa", Context(), self.cache)
        image = validation.pipeline.prepare(data, data.pixels[data.folds[0][0]], Context(), self.cache)
        start = time.process_time()
        for progress in validation:
            seconds = time.process_time() - start
            if progress.epoch == progress.step:
                found = validation.pipeline.model.predict(image, test.rows, test.columns).argmax(1)
            yield *(progress.curves[name][-1] for name in COLUMNS[:3]), float(np.mean(found == test.labels)), seconds
            start = time.process_time()


def record(plan: Plan, scene: str) -> None:
    use_threads(1)
    trainer, settings = Trainer(plan), grid()
    for params in settings[:: len(settings) // 3]:  # so that no curve pays for loading its kernels
        next(trainer.epochs(params))
    curves = np.array([list(trainer.epochs(params)) for params in settings], np.float16)
    CURVES.mkdir(exist_ok=True)
    np.savez_compressed(CURVES / f"{scene}.npz", **dict(zip(COLUMNS, np.moveaxis(curves, 2, 0), strict=True)))
