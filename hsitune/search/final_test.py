"""Refitting finalists and testing them, once."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np
import ray

from hsitune.data.training_set import TrainingSet
from hsitune.pipeline.model import Model
from hsitune.pipeline.pipeline import Pipeline
from hsitune.pipeline.storage import load_method
from hsitune.report.result import Finalist, Tested
from hsitune.report.scores import score
from hsitune.search.cluster import Cluster, Request
from hsitune.search.study import Study
from hsitune.search.worker import Job, classify_tile, refit_member

PREVIEW_PIXELS = 256 * 256
WORKER_START_SECONDS = 10  # work that takes less than this is not worth starting workers for


def preview_stride(size: tuple[int, int]) -> int:
    return math.ceil(math.sqrt(size[0] * size[1] / PREVIEW_PIXELS))


class FinalTest:
    def __init__(self, study: Study, job: Job, cluster: Cluster, finalists: list[Finalist]) -> None:
        self.plan, self.trials, self.job, self.cluster = study.plan, study.trials, job, cluster
        members = [self.trials[number] for finalist in finalists for number in finalist.members]
        uses_gpu = any(Pipeline.of(trial.params).uses_gpu for trial in members)
        self.request = cluster.request(self.plan.spec.search.resources, uses_gpu)
        folds = len(self.plan.splits[0].folds)
        brief = sum(trial.seconds for trial in members) / folds < WORKER_START_SECONDS
        # On one machine a lone refit is fastest in this process, which has its imports, on every core.
        self.here = cluster.embedded and not self.request.gpu and (len(members) == 1 or brief)
        if self.here:
            self.request = Request(min(cluster.cpus, 8))

    def _map(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        return starmap(function, calls) if self.here else self.cluster.map(function, calls, self.request)

    def refit(self, finalists: list[tuple[Finalist, TrainingSet]]) -> Iterator[tuple[Model, float]]:
        """Each finalist's model as it will be stored, and the seconds that fitting took."""
        sets = list(dict.fromkeys(data for _, data in finalists))
        job = replace(self.job, sets=sets)
        shared = job if self.here else ray.put(job)
        calls = (
            (
                shared,
                number,
                self.trials[number].params,
                self.trials[number].progress.epoch,
                sets.index(data),
                self.request,
            )
            for finalist, data in finalists
            for number in finalist.members
        )
        fitted = self._map(refit_member, calls)
        labels, sensor = self.plan.labels, self.plan.survey.sensor
        for finalist, data in finalists:
            stages, seconds = zip(*(next(fitted) for _ in finalist.members), strict=True)
            members = [Pipeline(*map(load_method, contents)) for contents in stages]
            needs = sensor if any(member.model.shape.lidar for member in members) else replace(sensor, lidar=0)
            yield Model(needs, tuple(data.classes.tolist()), members, labels.names, labels.colours), sum(seconds)

    def test(self, group: int, finalist: Finalist, model: Model, train_seconds: float) -> tuple[Tested, np.ndarray]:
        """The scores, by the path that `hsitune predict` takes, and a small map of the whole scene."""
        about, scene, labels = self.plan.groups[group], self.plan.scene, self.plan.labels
        test, stride = self.plan.splits[about.split].test, preview_stride(scene.size)
        wanted = np.zeros(scene.size, bool)
        wanted[test.rows, test.columns] = wanted[::stride, ::stride] = True
        ids, seconds = np.zeros(scene.size, np.int32), 0.0
        shared = model if self.here else ray.put(model.to_files())
        calls = ((shared, tile, self.request) for tile in model.tiles(scene, wanted))
        for window, found, took in self._map(classify_tile, calls):
            ids[window] = found
            seconds += took
        tested = Tested(
            group=group,
            label=about.label,
            repeat=about.repeat,
            finalist=finalist,
            test=score(test, ids[test.rows, test.columns], labels.ids, labels.names),
            window=model.window,
            size=sum(member.model.size for member in model.members),
            train_seconds=train_seconds,
            test_seconds=seconds * len(test) / np.count_nonzero(ids),
        )
        return tested, ids[::stride, ::stride]
