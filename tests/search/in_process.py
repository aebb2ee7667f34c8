"""What stands in for Ray under the fixture `no_ray`."""

from contextlib import nullcontext

from hsitune.cluster import worker
from hsitune.cluster.connection import Cluster
from hsitune.cluster.resources import Node
from hsitune.cluster.store import Shelf
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import Validation
from hsitune.training.context import Context


class OwnStore(Shelf):
    def acting_for(self, owner):
        return self

    def once(self, key, compute):
        return compute()

    def release(self, keep_checkpoint=False):
        pass

    stop = release


def run_trials(dispatcher, folder):
    driver, job = dispatcher.search, dispatcher.job
    while driver.has_work and (trial := driver.next_trial()):
        driver.started(trial)
        data = job.sets[driver.study.plan.groups[trial.group].split]
        validation = Validation(trial.params, data, job.objective, Context(job.seed + data.repeat), Cache())
        *_, progress = validation
        job.store.put(f"predictions-{trial.number}", validation.probabilities.astype("<f2").tobytes())
        driver.report(trial, worker.Report(progress, "here", "complete"))


def replace_ray(patch):
    patch.setattr("hsitune.search.run.connected", lambda *_: nullcontext(Cluster([Node("here", 1, 0)], True)))
    patch.setattr("hsitune.cluster.store.Store.start", OwnStore)
    patch.setattr("hsitune.cluster.tuning.run_trials", run_trials)
    patch.setattr(worker, "_cache", Cache())
