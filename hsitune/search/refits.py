"""Refitting finalists."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hsitune.cluster.connection import Cluster
from hsitune.cluster.resources import MOST_THREADS, Request
from hsitune.cluster.tasks import Tasks
from hsitune.cluster.worker import Job, free_memory, refit_member, refitted
from hsitune.data.splits.split import digest
from hsitune.data.training_set import TrainingSet
from hsitune.pipeline.model import Model
from hsitune.pipeline.pipeline import Params, Pipeline
from hsitune.search.assembly import assemble
from hsitune.search.auto.portfolio import for_refit
from hsitune.search.journal import Study
from hsitune.study.result import Finalist

WORKER_START_SECONDS = 10  # work that takes less than this is not worth starting workers for
LARGE_IMAGE = 128 * 2**20  # bytes, from which a blend is refitted on workers, and no filtered copy is kept for later
FEW_PIXELS = 3000  # on which threads gain nothing, and on a busy machine spend seconds waiting for each other


def _key(number: int, data: TrainingSet) -> str:
    return f"refit-{number}-{digest(data.image_key, data.pixels)}"


class Refits:
    def __init__(self, study: Study, job: Job, cluster: Cluster, finalists: list[Finalist]) -> None:
        self.plan, self.trials, self.job, self.store = study.plan, study.trials, job, study.store
        members = [self.trials[number] for finalist in finalists for number in finalist.members]
        uses_gpu = any(Pipeline.of(trial.params).uses_gpu for trial in members)
        request = cluster.request(self.plan.spec.search.resources, uses_gpu)
        folds = len(self.plan.splits[0].folds)
        small = job.sets[0].image.values.nbytes <= LARGE_IMAGE
        brief = small and sum(trial.seconds for trial in members) / folds < WORKER_START_SECONDS
        # On one machine a lone refit is fastest in this process, which has its imports, on every core.
        here = cluster.embedded and not request.gpu and (len(members) == 1 or brief)
        self.cores = min(cluster.cpus, MOST_THREADS) if cluster.embedded else 1  # that this process may take
        local = Tasks(None, Request(self.cores))
        if not here:
            self.fitter = Tasks(cluster, request)
        elif uses_gpu and len(members) > 1:
            # With a worker's threads: a network's weights depend on their count, so the clock must not choose it.
            self.fitter = Tasks(None, request)
        else:
            few = not uses_gpu and np.count_nonzero(self.plan.labels.ids) < FEW_PIXELS
            self.fitter = Tasks(None, Request(1)) if few else local
        # The test runs on CPUs, so that its score is the same on any machine: a GPU's rounding could change a pixel.
        self.tester = local if cluster.embedded else Tasks(cluster, Request(request.cpu))

    def refit(self, finalists: list[tuple[Finalist, TrainingSet]]) -> Iterator[tuple[Model, float]]:
        """Each finalist's model as it will be stored, and the seconds that fitting took. No fit is made twice."""
        sets = list(dict.fromkeys(data for _, data in finalists))
        wanted = {_key(number, data): (number, data) for finalist, data in finalists for number in finalist.members}
        missing = {key: wanted[key] for key in wanted if not (self.store / key).exists()}
        job = replace(self.job, sets=sets)
        shared = self.fitter.share(job) if missing else job
        calls = [
            (shared, key, self._params(number), self.trials[number].progress.epoch, sets.index(data))
            for key, (number, data) in missing.items()
        ]
        fits = self.fitter.map(refit_member, calls)
        for finalist, data in finalists:
            paths = [self.store / _key(number, data) for number in finalist.members]
            for path in paths:
                if missing.pop(path.name, None):
                    next(fits)
                if not missing or data.image.values.nbytes > LARGE_IMAGE:
                    free_memory()
            fitted = [refitted(path.read_bytes()) for path in paths]
            members, seconds = [member for member, _ in fitted], [took for _, took in fitted]
            yield assemble(self.plan, data, members, finalist.blend), sum(seconds)

    def _params(self, number: int) -> Params:
        return for_refit(self.trials[number].params) if self.plan.auto else self.trials[number].params
