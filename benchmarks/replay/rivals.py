"""Random search and TPE with ASHA, by Tune's own searcher and scheduler, which need no cluster to decide."""

from functools import partial
from types import SimpleNamespace

import optuna
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler
from ray.tune.search.optuna import OptunaSearch

from benchmarks.replay.problem import EPOCHS
from hsitune.pipeline.pipeline import Params
from hsitune.search.proposer import suggested
from hsitune.spec.space import Space

TRIALS = 100
# ASHA as `benchmarks.stock_stack` sets it, and with Tune's defaults.
RIVALS: dict[str, dict[str, int] | None] = {
    "random": None,
    "TPE, ASHA": {"grace_period": EPOCHS // 4, "reduction_factor": 2},
    "TPE, ASHA from epoch 1": {},
}


def _define(space: Space, trial: optuna.Trial) -> dict[str, Params]:
    return {"params": suggested(space, trial).params}


def tune_parts(name: str, space: Space, seed: int) -> tuple[OptunaSearch, FIFOScheduler]:
    asha = RIVALS[name]
    sampler = {"sampler": optuna.samplers.RandomSampler(seed)} if asha is None else {"seed": seed}
    searcher = OptunaSearch(partial(_define, space), "oa", "max", **sampler)
    return searcher, FIFOScheduler() if asha is None else ASHAScheduler(metric="oa", mode="max", max_t=EPOCHS, **asha)


class Rival:
    """Tells the two parts what Tune's controller would."""

    def __init__(self, name: str, space: Space, seed: int) -> None:
        self.searcher, self.scheduler = tune_parts(name, space, seed)

    def start(self, number: int) -> Params:
        self.scheduler.on_trial_add(None, SimpleNamespace(trial_id=str(number)))
        return self.searcher.suggest(str(number))["params"]

    def goes_on(self, number: int, epoch: int, oa: float) -> bool:
        """The searcher is spared the epochs before the last, which its sampler would not look at."""
        trial, result = SimpleNamespace(trial_id=str(number)), {"training_iteration": epoch, "oa": oa}
        if self.scheduler.on_trial_result(None, trial, result) == FIFOScheduler.CONTINUE and epoch < EPOCHS:
            return True
        self.scheduler.on_trial_complete(None, trial, result)
        self.searcher.on_trial_complete(trial.trial_id, result)
        return False
