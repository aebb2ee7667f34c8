"""Cache the predictions of a pool of settings on a suite's tasks: out of fold, and on the pixels that are scored."""

import json
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks.suite.candidates import settings
from benchmarks.suite.tasks import Task
from hsitune.data.labels import Labels
from hsitune.data.scene import Scene
from hsitune.data.splits.nested import auto_folds, nested_split
from hsitune.data.survey import survey
from hsitune.data.training_set import training_sets
from hsitune.methods.base import Shape
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import Validation, refit
from hsitune.search.auto.portfolio import fitted
from hsitune.search.evidence import Evidence
from hsitune.spec.auto_space import auto_block
from hsitune.spec.plan import WIDEST
from hsitune.spec.space import Space
from hsitune.training.context import Context

SCORED, MAPPED = 3000, 1500  # pixels that stand for the scored ones, and for the whole map


def cache_task(task: Task, file: Path) -> None:
    scene = Scene(task.cube)
    found, rng = survey(scene), np.random.default_rng(0)
    split = nested_split(labels := Labels(task.given), found.valid, auto_folds(labels), 0)
    (data,) = training_sets(scene, found.sensor, found.digest, [split], 0)
    shape = Shape(data.image.bands, len(data.classes), 0, min(len(fit) for fit, _ in split.folds))
    space = Space((auto_block(),), shape, split.widest or WIDEST)
    scored = rng.permutation(np.flatnonzero(task.scored))[:SCORED]
    places = np.divmod(np.r_[scored, rng.permutation(np.flatnonzero(found.valid))[:MAPPED]], scene.size[1])
    held, outside, seconds, cache = [], [], [], Cache()
    for params in settings():
        params, start = fitted(space, params, len(split.train)).params, time.process_time()
        list(validation := Validation(params, data, "oa", Context(), cache))
        seconds.append(time.process_time() - start)
        held.append(validation.probabilities.astype("<f2"))
        pipeline = refit(params, 1, data, Context(), cache)
        image = pipeline.prepare(data, data.pixels, Context(), cache)
        outside.append(pipeline.model.predict(image, *places).astype("<f2"))
    np.savez(
        file,
        settings=json.dumps(settings()),
        seconds=seconds,
        held=held,
        scored=np.array(outside)[:, : len(scored)],
        mapped=np.array(outside)[:, len(scored) :],
        scored_ids=task.scored.ravel()[scored],
    )


def cache_file(task: Task, folder: Path) -> Path:
    return folder / f"{task.name.replace('/', '-')}.npz"


class Cached:
    """A task's predictions, settings × pixels × classes."""

    def __init__(self, task: Task, folder: Path) -> None:
        self.task, self.file, labels = task, cache_file(task, folder), Labels(task.given)
        split = nested_split(labels, np.isfinite(task.cube).all(-1), auto_folds(labels), 0)
        self.evidence, self.classes = Evidence.on(split, labels), np.unique(split.train.labels)
        self.settings, self.seconds = json.loads(str(self._read("settings"))), self._read("seconds")
        self.truth = np.searchsorted(self.classes, self._read("scored_ids"))

    def _read(self, name: str) -> np.ndarray:
        with np.load(self.file) as stored:
            return stored[name].astype(np.float32) if name in ("held", "scored", "mapped") else stored[name]

    held = property(lambda self: self._read("held"))
    scored = property(lambda self: self._read("scored"))
    mapped = property(lambda self: self._read("mapped"))


def cache_tasks(tasks: list[Task], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    missing = [task for task in tasks if not cache_file(task, folder).exists()]
    Parallel(-1, verbose=20)(delayed(cache_task)(task, cache_file(task, folder)) for task in missing)
