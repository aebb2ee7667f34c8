"""Which setting `space: auto` tries next.

After the portfolio, two moves take turns: the leading trials' stages are crossed, which keeps the blend varied, and the
sampler tunes their methods. Now and then a method not yet tried is put into the best trial. All of it follows from the
study's trials.

Under a nested split each such proposal is blind to one fold: it is steered only by the other folds' scores,
of trials that were blind to that fold too. So that fold can still score whatever those trials lead to.
"""

import json
import math
import random
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from hsitune.methods import plugins
from hsitune.methods.base import STAGES
from hsitune.methods.parameters import Choice
from hsitune.pipeline.pipeline import Params, Pipeline, stage_params
from hsitune.search.auto.portfolio import FIRST_NETWORKS, first_try, fitted, starting_settings
from hsitune.search.proposer import Sampler
from hsitune.spec.affordable import MOST_IN_AUTO
from hsitune.spec.plan import Group, Plan
from hsitune.spec.space import Block, Option, Setting
from hsitune.study.trials import Trial

LEADERS = 10  # trials, each the best with its three methods
TRIES = 4  # at a proposal that is new and can run
NEWCOMER_EVERY = 8  # trials
COSTLY_EVERY = 25  # trials
AMPLE_SECONDS = 600  # of `search.time`, below which CPUs are better spent on cheap trials alone
MOST_FEATURES = 400  # in a stack; one of all bands costs as much as ten other trials
GAIN = 0.002  # of the Brier score, below which a better trial is no progress
PATIENCE, LEAST_PATIENCE = 0.25, 60.0  # with no progress: the share of `search.time`, and the seconds
REFIT, LEAST_REFIT = 0.05, 30.0  # the same two, that a network's refit may take


class Budget(Protocol):
    gpus: float

    @property
    def remaining(self) -> float: ...


class Strategy:
    """Both a `Proposer` and a `Pruner`."""

    exhaustive = compares = False

    def __init__(self, plan: Plan, group: Group, budget: Budget) -> None:
        self.search, self.space, self.budget = plan.spec.search, group.space, budget
        split = plan.splits[group.split]
        self.pixels, self.folds, self.nested = len(split.train), len(split.folds), split.nested
        self.portfolio = starting_settings(plan, group)
        self._unsteered = len({json.dumps(setting.params) for setting in self.portfolio if not setting.problem})
        labelled = np.count_nonzero(plan.labels.ids) if plan.spec.fits_every_label else self.pixels
        self._refit = max(1, min(int(labelled), MOST_IN_AUTO) / self.pixels)  # its time, in folds of a trial
        options = [option for stage in reversed(STAGES) for option in self.space.blocks[0].options[stage]]
        self.options = {(option.method.stage, option.method.name): option for option in sorted(options, key=_turn)}
        self._seen = 0
        self._unjudged: list[Trial] = []
        self._complete: list[Trial] = []
        self._tried: set[str] = set()
        self._methods: set[tuple[str, str]] = set()
        self._record, self._gained, self._clock = math.inf, 0.0, 0.0  # the loss at the last progress, and the times

    @property
    def _gpu(self) -> bool:
        return self.budget.gpus > 0 and self.search.resources.gpu != 0

    def learns(self, count: int) -> bool:
        return count >= self._unsteered

    def propose(self, trials: list[Trial], visible: int, cpu_only: bool = False) -> Setting | None:
        """None if nothing is worth starting, at least until a running trial ends."""
        self._catch_up(trials, visible)
        for setting in self.portfolio:
            if self._is_new(setting):
                return setting
        blind = random.Random(len(trials)).randrange(self.folds) if self.nested else None
        for params in self._candidates(len(trials), blind):
            setting = fitted(self.space, params, self.pixels)
            if self._is_new(setting) and self._may_run(Pipeline.of(setting.params), cpu_only):
                return replace(setting, blind=blind)
        return None

    def _is_new(self, setting: Setting) -> bool:
        return not setting.problem and json.dumps(setting.params) not in self._tried

    def _catch_up(self, trials: list[Trial], visible: int) -> None:
        for trial in trials[self._seen :]:
            self._tried.add(json.dumps(trial.params))
            self._methods.update(_methods(trial))
            self._unjudged.append(trial)
        self._seen = len(trials)
        for trial in [trial for trial in self._unjudged if trial.number < visible and trial.state != "running"]:
            self._unjudged.remove(trial)
            self._clock = max(self._clock, trial.clock)
            if trial.state == "complete":
                self._complete.append(trial)
                if trial.loss() < self._record - GAIN:
                    self._record, self._gained = trial.loss(), self._clock

    @property
    def _stale(self) -> bool:
        """Whether its patience has gone by with no progress. Only a search by time alone gives up."""
        if self.search.trials or not self.search.seconds:
            return False
        perfect = self._record < GAIN and len(self.search.objective) == 1
        return perfect or self._clock - self._gained > max(LEAST_PATIENCE, PATIENCE * self.search.seconds)

    def _candidates(self, count: int, blind: int | None) -> Iterator[Params]:
        known = [self._as_seen(trial, blind) for trial in self._complete if trial.blind in (None, blind)]
        if not known or self._stale:
            return
        objectives: list[str] = list(self.search.objective)
        known.sort(key=lambda trial: trial.rank(objectives), reverse=True)
        cheap = [trial for trial in known if not Pipeline.of(trial.params).costly]
        best = (cheap or known)[0]
        turn = count % COSTLY_EVERY == 0 and (self._gpu or (self.search.seconds or math.inf) >= AMPLE_SECONDS)
        if turn:
            yield from self._newcomers(best, costly=True)
        if count % NEWCOMER_EVERY == 0:
            yield from self._newcomers(best, costly=False)
        if count % 2:
            yield from self._crossed(cheap, count, TRIES)
        for pool in (known, cheap) if self._gpu or turn else (cheap,):
            yield from self._tuned(pool, count)
        yield from self._crossed(cheap, count, 20 * TRIES)  # lest a few unlucky draws end the search
        yield from self._newcomers(best, costly=False)

    def _as_seen(self, trial: Trial, blind: int | None) -> Trial:
        """With the calibrated Brier score as its score, which tells trials apart far sooner than OA does."""
        return trial.with_scores(dict.fromkeys(trial.scores, -trial.loss(blind)) | {"brier": 0})

    def _newcomers(self, best: Trial, costly: bool) -> Iterator[Params]:
        """A plug-in is tried whatever it costs."""
        for key, option in self.options.items():
            if key not in self._methods and (option.method.costly == costly or key in plugins.active):
                yield first_try(option, best.params, self.pixels, self._gpu)

    def _crossed(self, ranking: list[Trial], count: int, tries: int) -> Iterator[Params]:
        rng, leaders = random.Random(f"{self.search.seed} {count}"), _leaders(ranking)
        for _ in range(tries if leaders else 0):
            donors = {stage: rng.choice(leaders).params for stage in STAGES}
            yield {key: own[key] for stage, own in donors.items() for key in own if key.partition(".")[0] == stage}

    def _tuned(self, ranking: list[Trial], count: int) -> Iterator[Params]:
        # A resumed study may name a method that is now left out.
        ranking = [trial for trial in ranking if self.options.keys() >= set(_methods(trial))]
        sources = {key: trial for trial in _leaders(ranking)[::-1] for key in _methods(trial)}
        if not sources:
            return
        options = {
            stage: tuple(self._pinned(key, trial.params) for key, trial in sorted(sources.items()) if key[0] == stage)
            for stage in STAGES
        }
        history = [trial for trial in ranking if sources.keys() >= set(_methods(trial))]
        history.sort(key=lambda trial: trial.number)
        space = replace(self.space, blocks=(Block(options),), widest=10**6)  # `fitted` narrows what is too wide
        for attempt in range(TRIES):
            seed = self.search.seed + count * TRIES + attempt
            sampler = Sampler(space, self.search.sampler, list(self.search.objective), seed, defaults=False)
            if setting := sampler.propose(history, count):
                yield setting.params

    def _pinned(self, key: tuple[str, str], params: Params) -> Option:
        """The method's own space, with its other parameters as in its best trial."""
        option = self.options[key]
        own = {name: Choice((value,)) for name, value in stage_params(params, key[0]).items()}
        return replace(option, domains=own | option.domains)

    def _may_run(self, pipeline: Pipeline, cpu_only: bool) -> bool:
        shape = self.space.shape
        features = pipeline.filter.filtered(pipeline.reduced(shape)).bands
        return features <= max(MOST_FEATURES, shape.bands) and not (cpu_only and pipeline.uses_gpu)

    def reason_to_stop(self, trial: Trial, others: list[Trial], visible: int) -> str | None:
        """Whether a network's pace shows that it cannot finish in time."""
        progress = trial.progress
        epochs = progress.steps // self.folds
        if not self.search.seconds or epochs == 1 or progress.step >= progress.steps:
            return None
        pace = trial.seconds / (progress.step + 2)  # the first step also pays for starting up
        if pace * (progress.steps - progress.step) > self.budget.remaining:
            return f"It would have taken about {pace * progress.steps:.0f} s, which the search no longer had."
        if (refit := pace * epochs * self._refit) > max(LEAST_REFIT, REFIT * self.search.seconds):
            return f"Its refit would have taken about {refit:.0f} s. A longer search.time allows more."
        return None


def _methods(trial: Trial) -> list[tuple[str, str]]:
    return list(zip(STAGES, trial.methods, strict=True))


def _leaders(ranking: list[Trial]) -> list[Trial]:
    best: dict[tuple[str, ...], Trial] = {}
    for trial in ranking:
        best.setdefault(trial.methods, trial)
    return list(best.values())[:LEADERS]


def _turn(option: Option) -> int:
    """Plug-ins come first: the user added them to be tried."""
    name = option.method.name
    if (option.method.stage, name) in plugins.active:
        return -1
    return FIRST_NETWORKS.index(name) if name in FIRST_NETWORKS else len(FIRST_NETWORKS)
