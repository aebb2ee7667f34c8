"""Choosing each group's finalist, on validation pixels alone."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hsitune.errors import UserError
from hsitune.pipeline.pipeline import Params, Pipeline, stage_params
from hsitune.report.result import Baseline, Finalist
from hsitune.report.trials import Trial, ranked
from hsitune.search.evidence import Evidence, out_of_reach
from hsitune.search.portfolio import STEADY, WIDE, fitted
from hsitune.search.prices import finishing_allowance
from hsitune.spec.plan import Group, Plan
from hsitune.training.metrics import validation_scores

AUTO_MEMBERS = 10
SURE = 0.99  # the confidence with which searched trials must win to displace the starting settings

# A complete trial's out-of-fold probabilities, validation pixels × classes.
Predictions = Callable[[Trial], np.ndarray]


def decode_predictions(content: bytes, classes: int) -> np.ndarray:
    return np.frombuffer(content, "<f2").reshape(-1, classes).astype(np.float32)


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


def _kind(trial: Trial) -> str:
    return json.dumps(stage_params(trial.params, "filter") or trial.stages)


@dataclass
class Jury:
    """Judges the trials of one group."""

    plan: Plan
    group: Group
    trials: list[Trial]
    predictions: Predictions

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence.of(self.plan, self.group.split)

    @cached_property
    def ranking(self) -> list[Trial]:
        return ranked(self.trials, list(self.plan.spec.search.objective))

    def finalist(self) -> Finalist | None:
        """The best trial, or the mean of several. None if all failed."""
        if not self.ranking:
            return None
        ensemble, members = self.plan.ensemble, self.ranking[:1]
        if members[0].state == "complete" and ensemble != "auto":
            members = self.ranking[: int(ensemble)]
        elif members[0].state == "complete" and len(self.plan.spec.search.objective) == 1:
            members = self.steady if self.keeps_steady else self._varied
        finalist = single(members[0])
        if len(members) > 1:
            finalist.members = [trial.number for trial in members]
            finalist.validation = validation_scores(self.evidence.truth, self._mean(members))
            for cost in ("model_size", "predict_time"):
                finalist.costs = finalist.costs | {cost: sum(trial.progress.costs[cost] for trial in members)}
        return finalist

    def _mean(self, members: list[Trial]) -> np.ndarray:
        return np.mean([self.predictions(trial) for trial in members], 0)

    @cached_property
    def _varied(self) -> list[Trial]:
        """Searched trials and the best starting settings, unless the searched ones do clearly better alone.

        No score chose the starting settings, so theirs owe nothing to luck. The leader's does, and more so the longer
        the search, so they are not judged against it.
        """
        starters = [] if self.evidence.scant else self._starters((*WIDE, *STEADY))
        searched = self._filled([])
        if not starters:
            return searched
        mixed = self._filled(self._as_good(starters, starters[0])[: AUTO_MEMBERS // 2])
        gain, noise = self.evidence.gain(self._mean(searched), self._mean(mixed), SURE)
        return searched if gain > noise else mixed

    def _filled(self, given: list[Trial]) -> list[Trial]:
        """The leader, those given, then the best trials with a filter of their own, since unlike filters err apart."""
        leader, objective, pixels = self.ranking[0], self.plan.objective, len(self.evidence.truth)
        chosen = {trial.number: trial for trial in (leader, *given)}
        kinds = set(map(_kind, chosen.values()))
        for trial in self.ranking:
            if out_of_reach(trial.scores[objective], leader.scores[objective], pixels):
                break
            if (kind := _kind(trial)) not in kinds:
                kinds.add(kind)
                chosen[trial.number] = trial
        return self._affordable(chosen.values())

    @cached_property
    def steady(self) -> list[Trial]:
        """The steady starting settings, less any that is plainly worse than the best of them."""
        own = self._starters(STEADY)
        return own and self._affordable(self._as_good(own, own[0]))

    def _starters(self, portfolio: Iterable[Params]) -> list[Trial]:
        if not self.plan.auto:
            return []
        pixels = len(self.plan.splits[self.group.split].train)
        settings = [fitted(self.group.space, params, pixels).params for params in portfolio]
        return [trial for trial in self.ranking if trial.params in settings and trial.state == "complete"]

    def _as_good(self, trials: list[Trial], best: Trial) -> list[Trial]:
        gains = (self.evidence.gain(self.predictions(best), self.predictions(trial)) for trial in trials)
        return [trial for trial, (gain, noise) in zip(trials, gains, strict=True) if gain <= noise]

    @cached_property
    def keeps_steady(self) -> bool:
        """Among hundreds of trials, some fit a few validation fields by luck. Those must win clearly, or not at all."""
        chooses = self.plan.ensemble == "auto" and len(self.plan.spec.search.objective) == 1
        if not (chooses and self.evidence.scant and self.steady):
            return False
        gain, noise = self.evidence.gain(self._mean(self._varied), self._mean(self.steady), SURE)
        return gain <= noise

    def _affordable(self, candidates: Iterable[Trial]) -> list[Trial]:
        """The first, and as many of the rest as can be refitted and tested soon after a search with a time limit."""
        split, members = self.plan.splits[self.group.split], list[Trial]()
        left = finishing_allowance(self.plan.spec.search.seconds) if self.plan.spec.search.seconds else math.inf
        for trial in candidates:
            seconds = trial.seconds / len(split.folds) * len(split.train) / len(split.folds[0][0])
            if Pipeline.of(trial.params).model.uses_gpu:
                seconds += trial.progress.costs["predict_time"] * len(split.test) / 1e6
            if seconds <= left or not members:
                members.append(trial)
                left -= seconds
            if len(members) == AUTO_MEMBERS:
                break
        return members

    def baseline(self, finalist: Finalist) -> Baseline | None:
        """The finalist beside the group's first trial, which has the defaults. None unless both are complete."""
        first, members = self.trials[0], [trial for trial in self.trials if trial.number in finalist.members]
        if any(trial.state != "complete" for trial in (first, *members)):
            return None
        _, noise = self.evidence.gain(self._mean(members), self.predictions(first))
        gain = finalist.validation["oa"] - first.scores["oa"]
        return Baseline(
            trial=first.number,
            params=first.params,
            validation=first.scores,
            gain=gain,
            noise=noise,
            fields=round(self.evidence.fields),
            exceeds_noise=abs(gain) > noise,
            rivals=len(self.trials) - 1,
        )


def named_finalist(plan: Plan, trials: list[Trial], number: int) -> Finalist:
    """The trial that the user asked to register."""
    eligible = [trial.number for trial in trials if trial.state == "complete" and not plan.groups[trial.group].split]
    if number not in eligible:
        raise UserError(f"--trial {number} is not a complete trial on the first split. Choose from: {eligible[:50]}.")
    return single(trials[number])
