"""Choosing each group's finalist, on validation pixels alone."""

from collections.abc import Callable

import numpy as np

from hsitune.errors import UserError
from hsitune.report.result import Finalist
from hsitune.report.trials import Trial, ranked
from hsitune.spec.plan import Plan
from hsitune.training.metrics import validation_scores

AUTO_MEMBERS = 10

# A complete trial's out-of-fold probabilities, validation pixels × classes.
Predictions = Callable[[Trial], np.ndarray]


def single(trial: Trial) -> Finalist:
    progress = trial.progress
    return Finalist(
        trial=trial.number,
        params=trial.params,
        epoch=progress.epoch,
        members=[trial.number],
        validation=trial.scores,
        costs=progress.costs,
    )


def choose_finalist(plan: Plan, trials: list[Trial], truth: np.ndarray, predictions: Predictions) -> Finalist | None:
    """The best of a group's trials, or the mean of the best few. None if all failed."""
    candidates = ranked(trials, list(plan.spec.search.objective))
    if not candidates:
        return None
    members = candidates[: AUTO_MEMBERS if plan.ensemble == "auto" else int(plan.ensemble)]
    finalist = single(members[0])
    if len(members) > 1 and members[0].state == "complete":
        finalist.members = [trial.number for trial in members]
        finalist.validation = validation_scores(truth, np.mean([predictions(trial) for trial in members], 0))
    return finalist


def named_finalist(plan: Plan, trials: list[Trial], number: int) -> Finalist:
    """The trial that the user asked to register."""
    eligible = [trial.number for trial in trials if trial.state == "complete" and not plan.groups[trial.group].split]
    if number not in eligible:
        raise UserError(f"--trial {number} is not a complete trial on the first split. Choose from: {eligible[:50]}.")
    return single(trials[number])
