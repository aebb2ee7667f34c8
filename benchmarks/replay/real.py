"""Searches of each kind that train for real, under Ray Tune, on any setting of the space."""

from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray import tune

import hsitune
from benchmarks.replay.record import COLUMNS, Trainer
from benchmarks.replay.rivals import TRIALS, tune_parts
from benchmarks.stock_stack import start_ray
from hsitune.cluster.cores import use_threads
from hsitune.pipeline.pipeline import Params
from hsitune.pipeline.validation import Validation
from hsitune.search import steering
from hsitune.search.scout import Scout
from hsitune.spec.plan import Plan
from hsitune.training.context import Context

SEEDS = 5  # of hsitune's, which together train about as many epochs as one rival


def _trial(config: dict[str, Any], trainer: Trainer) -> None:
    use_threads(1)
    for progress in Validation(config["params"], trainer.data, "oa", Context(), trainer.cache):
        tune.report({"oa": progress.curves["oa"][-1], "best": progress.scores["oa"], "brier": progress.scores["brier"]})


def _rival(name: str, plan: Plan, trainer: Trainer, folder: Path) -> tuple[int, Params, int]:
    """The epochs in all, and the chosen trial's setting and epochs."""
    searcher, scheduler = tune_parts(name, plan.space, 0)
    results = tune.Tuner(
        tune.with_parameters(_trial, trainer=trainer),
        tune_config=tune.TuneConfig(
            search_alg=searcher,
            scheduler=scheduler,
            num_samples=TRIALS,
            max_concurrent_trials=3,  # as in `stock_stack`, on two cores
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(storage_path=str(folder / "tune"), verbose=0),
    ).fit()
    best = max(results, key=lambda result: (result.metrics["best"], -result.metrics["brier"]))
    epochs = sum(result.metrics["training_iteration"] for result in results)
    return epochs, best.config["params"], best.metrics["training_iteration"]


def _ours(tree: dict[str, Any], seed: int, folder: Path) -> tuple[int, Params, int]:
    """The seed is the proposals' alone, as in the replay: every fit takes seed 0."""
    spec = tree | {"name": f"seed {seed}", "search": {"trials": 108}}
    with mock.patch.object(steering, "Scout", lambda *given: Scout(*given[:3], seed, *given[4:])):
        result = hsitune.run(spec, folder / "workspace", quiet=True)
    winner = result.history[result.best.trial]
    return sum(trial.progress.step for trial in result.history), winner.params, winner.progress.step


def _say(name: str, trainer: Trainer, epochs: int, params: Params, steps: int) -> None:
    """As in the replay, the test score is of the chosen trial itself, which is trained again, and not of a refit."""
    curve = dict(zip(COLUMNS, zip(*islice(trainer.epochs(params), steps), strict=True), strict=True))
    print(f"{name:10} {epochs:5} epochs, validation {max(curve['oa']):.2%}, test {curve['test'][-1]:.2%}", flush=True)


def real_searches(tree: dict[str, Any], plan: Plan, folder: Path) -> None:
    use_threads(1)
    for seed in range(SEEDS):
        _say("hsitune", Trainer(plan), *_ours(tree, seed, folder))
    start_ray()
    for name in ("TPE, ASHA", "random"):
        _say(name, Trainer(plan), *_rival(name, plan, Trainer(plan), folder))
    ray.shutdown()
