"""Choosing each group's finalist, on validation pixels alone."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from hsitune.errors import UserError
from hsitune.pipeline.blend import Blend
from hsitune.search.auto.portfolio import earlier_settings
from hsitune.search.ensembling import NEARLY, SHORTLIST, averaged, finding_every_class, missed, selected
from hsitune.search.evidence import Evidence
from hsitune.spec.plan import Group, Plan
from hsitune.study.result import Baseline, Finalist
from hsitune.study.trials import Trial, ranked
from hsitune.training.metrics import validation_scores

MOST_ALIKE = 4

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


def _shortlist(ranking: list[Trial]) -> list[Trial]:
    """The best trials, but only a few with the same methods, or one tuned family would crowd out all others."""
    alike: Counter[tuple[str, ...]] = Counter()
    kept = []
    for trial in ranking:
        alike[trial.methods] += 1
        if alike[trial.methods] <= MOST_ALIKE:
            kept.append(trial)
    return kept[:SHORTLIST]


@dataclass(frozen=True, eq=False)
class Verdict:
    members: list[Trial]
    blend: Blend
    probabilities: np.ndarray  # at every validation pixel
    score: float  # the objective, on the pixels that decided
    missed: int  # classes, if the objective is OA alone


def preferred[T](ranking: list[T], score: Callable[[T], float], missed: Callable[[T], int]) -> list[T]:
    """Of those with nearly the best score, the ones that find more classes come first. Ties keep their order."""
    near = sum(score(entry) >= score(ranking[0]) - NEARLY for entry in ranking)
    return sorted(ranking[:near], key=missed) + ranking[near:]


def best_verdict(verdicts: list[Verdict]) -> Verdict:
    score = attrgetter("score")
    return preferred(sorted(verdicts, key=score, reverse=True), score, attrgetter("missed"))[0]


@dataclass
class Jury:
    """Judges the trials of one group."""

    plan: Plan
    group: Group
    trials: list[Trial]
    predictions: Predictions
    named: Trial | None = None  # the user's choice, which stands

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence.of(self.plan, self.group.split)

    @cached_property
    def ranking(self) -> list[Trial]:
        return [self.named] if self.named else ranked(self.trials, self._objectives)

    @property
    def _objectives(self) -> list[str]:
        return list(self.plan.spec.search.objective)

    @property
    def weighs(self) -> bool:
        """Whether it blends trials by their merit."""
        return isinstance(self.plan.ensemble, str) and len(self._objectives) == 1 and not self.named

    @property
    def on_points(self) -> bool:
        """Whether it judges by scattered points, under the default split."""
        return self.plan.splits[0].nested and self.evidence.scattered

    @cached_property
    def verdict(self) -> Verdict | None:
        """None unless a trial is complete."""
        return self._judge(None) if self.ranking and self.ranking[0].state == "complete" else None

    def finalist(self) -> Finalist | None:
        """None if all failed."""
        if not (verdict := self.verdict):
            return single(self.ranking[0]) if self.ranking else None
        finalist = single(verdict.members[0])
        finalist.members, finalist.blend = [trial.number for trial in verdict.members], verdict.blend
        if len(verdict.members) > 1 or verdict.blend.factors:
            finalist.validation = validation_scores(self.evidence.truth, verdict.probabilities)
            for cost in ("model_size", "predict_time"):
                finalist.costs = finalist.costs | {cost: sum(trial.progress.costs[cost] for trial in verdict.members)}
        return finalist

    @cached_property
    def blind_verdicts(self) -> list[Verdict]:
        """For each fold, what would have been chosen without it."""
        return [self._judge(fold) for fold in np.unique(self.evidence.fold).tolist()]

    def _judge(self, without: int | None) -> Verdict:
        """Neither the fold's labels nor any trial that they helped to propose play a part."""
        seen = self.evidence.fold != without
        seen |= not seen.any()
        evidence, trials = self.evidence[seen], self.ranking
        if without is not None:
            trials = [trial for trial in trials if trial.blind in (None, without)] or trials
        if self.weighs:
            trials = _shortlist(sorted(trials, key=lambda trial: (trial.loss(without), trial.number)))
            found = [self.predictions(trial)[seen] for trial in trials]
            places, blend = selected(found, [trial.methods for trial in trials], evidence)
            members = [trials[place] for place in places]
            if self.plan.objective == "oa":
                factors = finding_every_class(blend([found[place] for place in places]), evidence.truth)
                blend = replace(blend, factors=factors)
        else:
            members = self._best([self._rescored(trial, seen) for trial in trials], seen)
            blend = averaged([self.predictions(trial)[seen] for trial in members], evidence.truth)
        probabilities = blend(map(self.predictions, members))
        score = validation_scores(evidence.truth, probabilities[seen])[self.plan.objective]
        lost = len(missed(probabilities[seen], evidence.truth)) if self._objectives == ["oa"] else 0
        return Verdict(members, blend, probabilities, score, lost)

    def _rescored(self, trial: Trial, seen: np.ndarray) -> Trial:
        if seen.all():
            return trial
        return trial.with_scores(validation_scores(self.evidence.truth[seen], self.predictions(trial)[seen]))

    def _best(self, trials: list[Trial], seen: np.ndarray) -> list[Trial]:
        ranking, count = ranked(trials, self._objectives), self.plan.ensemble
        if self._objectives == ["oa"]:
            truth = self.evidence.truth[seen]
            ranking = preferred(
                ranking,
                lambda trial: trial.scores["oa"],
                lambda trial: len(missed(self.predictions(trial)[seen], truth)),
            )
        return ranking[: count if isinstance(count, int) else 1]

    def baseline(self, finalist: Finalist) -> Baseline | None:
        """The finalist beside the group's first trial with defaults. None unless both are complete."""
        tuned = [setting.params for setting in earlier_settings(self.plan, self.group)]
        first = next((trial for trial in self.trials if trial.params not in tuned), None)
        if not (self.verdict and first and first.state == "complete"):
            return None
        _, noise = self.evidence.gain(self.verdict.probabilities, self.predictions(first))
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


def nested_probabilities(juries: list[Jury]) -> np.ndarray:
    """Each fold's probabilities from the group and the blend that the other folds chose."""
    if not (complete := [jury for jury in juries if jury.verdict]):
        return juries[0].predictions(juries[0].ranking[0])  # the folds that it reached, at its last epoch
    rounds = zip(*(jury.blind_verdicts for jury in complete), strict=True)
    best = (best_verdict(list(verdicts)) for verdicts in rounds)
    return np.concatenate([verdict.probabilities[juries[0].evidence.fold == k] for k, verdict in enumerate(best)])


def named_trial(plan: Plan, trials: list[Trial], number: int) -> Trial:
    """The trial that the user asked to register."""
    eligible = [trial.number for trial in trials if trial.state == "complete" and not plan.groups[trial.group].split]
    if number not in eligible:
        raise UserError(f"--trial {number} is not a complete trial on the first split. Choose from: {eligible[:50]}.")
    return trials[number]
