"""Trials through Ray Tune: each attempt is one of its trials. Each call starts a fresh run, as the study remembers."""

import logging
import shutil
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ray import tune
from ray.exceptions import RayTaskError, RuntimeEnvSetupError
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler

from hsitune.cluster import overrides
from hsitune.cluster.dispatcher import Dispatcher, gist
from hsitune.cluster.trainable import TrialActor
from hsitune.errors import UserError
from hsitune.kernels.threads import threads

SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new one prints even when told not to
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**6),  # the dispatcher counts slots
}


class _Part:
    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self.dispatcher = dispatcher

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its parts, for a restore that is never asked for."""
        return {}


class _Searcher(_Part, tune.search.Searcher):
    def suggest(self, trial_id: str) -> Any:
        if attempt := self.dispatcher.next_attempt():
            return {"attempt": attempt}
        return self.FINISHED if self.dispatcher.finished else None

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The scheduler has passed every result on."""

    def save(self, checkpoint_path: str) -> None:
        """The study holds all state."""


class _Scheduler(_Part, FIFOScheduler):
    """It also does a callback's work: given any callback, Tune imports every tracking library that is installed."""

    def __init__(self, dispatcher: Dispatcher, errors: dict[str, Exception]) -> None:
        super().__init__(dispatcher)
        self.errors = errors
        self.unstarted: set[Trial] = set()

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self.unstarted.add(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Called after each event. Tune starts pending trials in order by itself."""
        for trial in self.unstarted:
            if trial.status == Trial.RUNNING:
                self.dispatcher.started(trial.config["attempt"])
        self.unstarted = {trial for trial in self.unstarted if trial.status == Trial.PENDING}
        if self.dispatcher.lost_nodes(pending=len(self.unstarted)):
            for trial in self.unstarted:  # its kind of worker may be gone
                with redirect_stdout(None):  # Tune announces it
                    tune_controller.stop_trial(trial)
                self.dispatcher.lost(trial.config["attempt"], None)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        goes_on = self.dispatcher.report(trial.config["attempt"], result.pop("report"))
        return self.CONTINUE if goes_on else self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        error = self.errors[trial.trial_id]
        if isinstance(error, RayTaskError):  # a trial reports its own errors, so this is the store's
            raise error.cause
        if getattr(error, "actor_init_failed", False) or isinstance(error, RuntimeEnvSetupError):
            raise UserError(
                f"A worker could not start: {gist(error, -1)} Install hsitune's dependencies on every node."
            ) from error
        if not trial.should_recover():  # or else its node was pre-empted, and Tune tries again by itself
            self.dispatcher.lost(trial.config["attempt"], error)


class _Stopper(_Part, tune.Stopper):
    overdue = False

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        self.overdue = self.overdue or self.dispatcher.search.overdue
        return self.overdue


def run_trials(dispatcher: Dispatcher, folder: Path) -> None:
    """Tune keeps its own files in a subfolder, for as long as it runs."""
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    stopper = _Stopper(dispatcher)
    try:
        # The sampler gets one thread: the other cores are the trials'.
        with threads(1), overrides.environment(**SETTINGS), overrides.tuning() as errors:
            tune.Tuner(
                tune.with_parameters(TrialActor, job=dispatcher.job),
                tune_config=tune.TuneConfig(
                    search_alg=_Searcher(dispatcher),
                    scheduler=_Scheduler(dispatcher, errors),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    name="tune",
                    storage_path=str(folder.absolute()),
                    stop=stopper,
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                    verbose=0,
                ),
            ).fit()
    except tune.TuneError as error:  # it wraps whatever the parts above raise
        original: BaseException = error
        while isinstance(original, tune.TuneError) and original.__context__:
            original = original.__context__
        raise original from original.__cause__
    finally:
        shutil.rmtree(folder / "tune", ignore_errors=True)
    if not (dispatcher.finished or stopper.overdue):  # Tune returns early on SIGUSR1
        raise KeyboardInterrupt
    dispatcher.search.cut_short()
