"""Ray Tune, steered by the driver. Each call starts a fresh Tune run: the study, not Tune, remembers."""

import os
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from ray import tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.schedulers import FIFOScheduler

from hsitune.pipeline.pipeline import Pipeline
from hsitune.report.trials import Trial
from hsitune.search.cluster import Cluster, Request
from hsitune.search.driver import Driver
from hsitune.search.trainable import TrialActor, placement
from hsitune.search.worker import OUT_OF_TIME, Job, Order

RETRIES = 3  # after a lost worker or node
SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the searcher never hands out more trials than there are slots
    "TUNE_FORCE_TRIAL_CLEANUP_S": "0",
    "TUNE_WARN_THRESHOLD_S": "3600",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class _Searcher(tune.search.Searcher):
    def __init__(self, driver: Driver, order: Callable[[Trial], Order]) -> None:
        super().__init__()
        self.driver, self.order = driver, order

    def suggest(self, trial_id: str) -> Any:
        if len(self.driver.running) >= self.driver.slots:
            return None
        if trial := self.driver.next_trial():
            return {"order": self.order(trial)}
        return None if self.driver.has_work or self.driver.running else self.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler has told the driver."""

    def save(self, checkpoint_path: str) -> None:
        """The study holds all state."""


class _Scheduler(FIFOScheduler):
    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.driver = driver
        self.kinds: set[Request] = set()

    def on_trial_add(self, tune_controller: Any, trial: TuneTrial) -> None:
        # Tune ends an idle actor unless a trial is waiting for it, and a new one costs seconds of imports.
        if (request := trial.config["order"].request) not in self.kinds:
            self.kinds.add(request)
            tune_controller._tune_controller._actor_cache.increase_max(placement(request), self.driver.slots)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts pending trials in order by itself. The stock method would scan every trial at every step."""

    def on_trial_result(self, tune_controller: Any, trial: TuneTrial, result: dict[str, Any]) -> str:
        ours = self.driver.running[trial.config["order"].number]
        self.driver.report(ours, result["report"])
        return self.CONTINUE if ours.state == "running" else self.STOP


class _Events(tune.Callback):
    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def on_trial_start(self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, **info: Any) -> None:
        self.driver.started(self.driver.running[trial.config["order"].number])

    def on_trial_error(self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, **info: Any) -> None:
        error = (trial.get_error() and str(trial.get_error())) or "no reason was given"
        reason = f"Its worker died {RETRIES + 1} times, perhaps for lack of memory: {error.strip()[-1000:]}"
        self.driver.end(self.driver.running[trial.config["order"].number], "failed", reason)


class _Deadline(tune.Stopper):
    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.driver.overdue

    def __reduce__(self) -> tuple[Any, ...]:
        return tune.stopper.NoopStopper, ()  # Tune pickles its stopper into a snapshot that nothing reads


def run_trials(driver: Driver, job: Job, cluster: Cluster) -> None:
    plan = driver.study.plan
    resources = plan.spec.search.resources
    driver.slots = cluster.slots(cluster.request(resources, uses_gpu=True))

    def order(trial: Trial) -> Order:
        request = cluster.request(resources, Pipeline.of(trial.params).uses_gpu)
        split = plan.groups[trial.group].split
        return Order(trial.number, trial.params, split, request, driver.remaining, not driver.has_score(trial.group))

    with TemporaryDirectory() as scratch, mock.patch.dict(os.environ, SETTINGS):
        tune.run(
            tune.with_parameters(TrialActor, job=job),
            name="search",
            storage_path=scratch,
            num_samples=-1,
            search_alg=_Searcher(driver, order),
            scheduler=_Scheduler(driver),
            callbacks=[_Events(driver)],
            stop=_Deadline(driver),
            trial_dirname_creator=lambda trial: trial.trial_id,
            reuse_actors=True,
            max_failures=RETRIES,
            raise_on_failed_trial=False,
            verbose=0,
        )
    for trial in list(driver.running.values()):
        driver.end(trial, "pruned", OUT_OF_TIME)
