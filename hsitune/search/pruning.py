"""Stopping poor trials early, from what the study has stored, so that it survives a restart."""

from collections.abc import Container
from statistics import median
from typing import Protocol

from hsitune.pipeline.pipeline import Pipeline
from hsitune.pipeline.validation import COSTS
from hsitune.spec.plan import Plan
from hsitune.study.trials import Trial

RUNGS = (0.25, 0.5)  # shares of a trial's steps at which it is judged
FEWEST_PEERS, MOST_PEERS = 2, 50
LIKE = 1.25  # the largest ratio between the lengths of schedules that count as alike


def _step(trial: Trial, rung: float) -> int:
    return max(1, int(rung * trial.progress.steps))


class Pruner(Protocol):
    compares: bool  # whether a verdict can depend on other trials

    def reason_to_stop(self, trial: Trial, others: list[Trial], visible: int) -> str | None:
        """Asked after each step of a trial. Others numbered from `visible` must not count."""


class MedianPruner:
    """Stops a trial whose best score so far is below the median of its peers' at the same point of their schedules.

    Peers have a like schedule and, where costs are objectives too, cost no more.
    """

    def __init__(self, plan: Plan, halved: Container[int] = ()) -> None:
        """Trials whose numbers are in `halved` are judged otherwise, and are no peers."""
        self.costs = [name for name in plan.spec.search.objective if name in COSTS]
        folds, self.nested = len(plan.splits[0].folds), plan.splits[0].nested
        models = [option.method for block in plan.space.blocks for option in block.options["model"]]
        stepwise = (folds > 1 and not self.nested) or any("epochs" in model.parameters for model in models)
        self.compares = stepwise and plan.spec.search.early_stopping != "none"
        self.halved = halved
        self._timetables: dict[int, object] = {}

    def reason_to_stop(self, trial: Trial, others: list[Trial], visible: int) -> str | None:
        if not self.compares:
            return None
        if self.nested and "model.epochs" not in trial.params:
            return None  # the survivors would owe their place to folds that they are then scored on
        step = trial.progress.step
        rung = next((rung for rung in RUNGS if _step(trial, rung) == step < trial.progress.steps), None)
        if rung is None:
            return None
        scores = []
        for other in reversed(others):
            if other.number < visible and other.progress.step >= _step(other, rung) and self._peers(trial, other):
                scores.append(other.progress.curves["best"][_step(other, rung) - 1])
                if len(scores) == MOST_PEERS:
                    break
        score = trial.progress.curves["best"][-1]
        if len(scores) < FEWEST_PEERS or score >= median(scores):
            return None
        return f"After step {step} it scored {score:.2%}; the median of {len(scores)} peers was {median(scores):.2%}."

    def _peers(self, trial: Trial, other: Trial) -> bool:
        return (
            other is not trial
            and other.number not in self.halved
            and 1 / LIKE <= other.progress.steps / trial.progress.steps <= LIKE
            and self._timetable(other) == self._timetable(trial)
            and all(other.progress.costs[name] <= trial.progress.costs[name] for name in self.costs)
        )

    def _timetable(self, trial: Trial) -> object:
        if trial.number not in self._timetables:
            self._timetables[trial.number] = Pipeline.of(trial.params).model.timetable
        return self._timetables[trial.number]
