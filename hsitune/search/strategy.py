"""Which setting `space: auto` tries next.

After the portfolio, cheap trials take turns: a method not yet tried, in a leading trial's pipeline; a promising
method there, so that the other stages' cubes are shared; and twice the sampler, on a leading pipeline's parameters.
Networks and learned selectors have a share of the time of their own. All of it follows from the study's trials.
"""

import json
import math
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from hsitune.methods.base import STAGES
from hsitune.methods.parameters import Choice, Domain
from hsitune.pipeline.pipeline import Params, Pipeline
from hsitune.report.pareto import pareto_front
from hsitune.report.trials import Trial
from hsitune.search.evidence import Evidence, out_of_reach
from hsitune.search.portfolio import BASELINE, FIRST_NETWORKS, STEADY, WIDE, first_try, fitted
from hsitune.search.prices import Prices, finishing_allowance
from hsitune.search.proposer import Proposer
from hsitune.spec.plan import Group, Plan
from hsitune.spec.space import Block, Option, Setting

LEADERS = 12  # trials whose pipelines are varied
OVERHEAD = 0.1  # seconds that Tune and MLflow spend on a trial
TRIES = 6  # at each kind of proposal
CHEAP_FIRST = 30  # trials before any costly one
COSTLY_SHARE, GPU_SHARE = 0.3, 0.7  # of the seconds spent, while cheap trials still improve
COSTLY_EVERY = 25  # trials, where there is no time limit and so timing must not count
PATIENCE, PATIENCE_WHEN_PERFECT = 80, 20  # trials without a better score; the first grows with √minutes


class Budget(Protocol):
    gpus: float

    @property
    def remaining(self) -> float: ...


class Strategy:
    def __init__(self, plan: Plan, group: Group, budget: Budget) -> None:
        self.search, self.space, self.budget, self.rivals = plan.spec.search, group.space, budget, len(plan.groups)
        self.objectives: list[str] = list(self.search.objective)
        split = plan.splits[group.split]
        self.pixels, self.prices = len(split.train), Prices(split)
        self.held = np.cumsum([len(held) for _, held in split.folds]).tolist()  # validation pixels after each fold
        starts = (*STEADY, *WIDE) if Evidence.of(plan, group.split).scant else (*WIDE, *STEADY)
        self.portfolio = [fitted(self.space, params, self.pixels) for params in (BASELINE, *starts)]
        options = [option for stage in reversed(STAGES) for option in self.space.blocks[0].options[stage]]
        self.options = {(option.method.stage, option.method.name): option for option in sorted(options, key=_turn)}
        self.leaders: list[Trial] = []
        self._seen = self._fruitless = 0
        self._unjudged: list[Trial] = []
        self._tried: set[str] = set()
        self._led_at: dict[str, list[Trial]] = {}  # the leaders when each setting was proposed, whatever ends later
        self._families: dict[str, list[Trial]] = defaultdict(list)
        self._samplers: dict[str, Proposer] = {}
        self._best: dict[tuple[str, str], Trial | None] = {}  # of each method that has been started
        self._spent = {False: 0.0, True: 0.0}  # seconds, by whether the trials were costly

    @property
    def _gpu(self) -> bool:
        return self.budget.gpus > 0 and self.search.resources.gpu != 0

    def learns(self, count: int) -> bool:
        return count >= len(self.portfolio)

    def propose(self, trials: list[Trial], visible: int, cpu_only: bool = False) -> Setting | None:
        """None if nothing is worth starting, at least until a running trial ends."""
        self._catch_up(trials, visible)
        for setting in self.portfolio:
            if self._is_new(setting):
                return setting
        if not self.leaders:
            return None
        rng = random.Random(f"{self.search.seed} {len(trials)}")
        wanted = (setting for setting in self._candidates(len(trials), visible, rng, cpu_only) if setting)
        for setting in wanted:
            if self._is_new(setting) and self._affordable(setting):
                self._led_at[json.dumps(setting.params)] = self.leaders
                return setting
        return None

    def _is_new(self, setting: Setting) -> bool:
        return not setting.problem and json.dumps(setting.params) not in self._tried

    def _catch_up(self, trials: list[Trial], visible: int) -> None:
        for trial in trials[self._seen :]:
            self._tried.add(json.dumps(trial.params))
            self._families[json.dumps(self._fixed(trial.params))].append(trial)
            self._unjudged.append(trial)
            for stage in STAGES:
                self._best.setdefault((stage, trial.params[stage]), None)
        self._seen = len(trials)
        for trial in [trial for trial in self._unjudged if trial.number < visible and trial.state != "running"]:
            self._unjudged.remove(trial)
            self._judge(trial)

    def _judge(self, trial: Trial) -> None:
        self.prices.learn(trial)
        self._spent[_costly(trial.params)] += trial.seconds
        self._fruitless += 1
        if trial.state != "complete":
            return
        for key in ((stage, trial.params[stage]) for stage in STAGES):
            self._best[key] = max(filter(None, (self._best[key], trial)), key=self._rank)
        record = self._score(self.leaders[0]) if self.leaders else -math.inf
        ranking = sorted([*self.leaders, trial], key=self._rank, reverse=True)
        self.leaders = pareto_front(ranking, self.objectives) if len(self.objectives) > 1 else ranking[:LEADERS]
        if self._score(trial) > record or (len(self.objectives) > 1 and trial in self.leaders):
            self._fruitless = 0

    def _rank(self, trial: Trial) -> tuple[float, ...]:
        return trial.rank(self.objectives)

    def _score(self, trial: Trial) -> float:
        return trial.scores[self.objectives[0]]

    def _candidates(self, count: int, visible: int, rng: random.Random, cpu_only: bool) -> Iterator[Setting | None]:
        perfect = self._score(self.leaders[0]) >= 1
        patience = PATIENCE_WHEN_PERFECT if perfect else PATIENCE * math.sqrt((self.search.seconds or math.inf) / 60)
        stale = not self.search.trials and self._fruitless > patience
        if count >= CHEAP_FIRST and not (perfect or cpu_only) and (stale or self._costly_turn(count)):
            costly = (self._newcomers(True), self._tuned(True, visible, rng))
            for moves in costly if rng.random() < 0.6 else costly[::-1]:
                yield from moves
        if count % 4 == 0 or (stale and not perfect):
            yield from self._newcomers(False)
        if not stale:
            if count % 4 < 2:
                yield from self._swapped(rng)
            yield from self._tuned(False, visible, rng)

    def _costly_turn(self, count: int) -> bool:
        if not self.search.seconds:
            return count % COSTLY_EVERY == 0
        running = [Pipeline.of(trial.params) for trial in self._unjudged]
        costly = self._spent[True] + sum(self.prices.seconds(one, self._gpu) for one in running if one.uses_gpu)
        return costly <= (GPU_SHARE if self._gpu else COSTLY_SHARE) * (costly + self._spent[False])

    def _affordable(self, setting: Setting) -> bool:
        if not self.search.seconds:
            return True
        pipeline = Pipeline.of(setting.params)
        seconds = self.prices.seconds(pipeline, self._gpu)
        refit = pipeline.uses_gpu * seconds / self.prices.folds
        return seconds <= self.budget.remaining / self.rivals and refit <= finishing_allowance(self.search.seconds)

    def _contenders(self, costly: bool) -> list[Trial]:
        """The leaders of that kind; if none leads, the best trial of each method that is within reach."""
        pools = self.leaders, sorted(self._promising().values(), key=self._rank, reverse=True)
        own = ([trial for trial in pool if _costly(trial.params) == costly] for pool in pools)
        return next(filter(None, own), [])

    def _promising(self) -> dict[tuple[str, str], Trial]:
        leader = self._score(self.leaders[0])
        scored = ((key, trial) for key, trial in self._best.items() if trial)
        return {key: trial for key, trial in scored if not out_of_reach(self._score(trial), leader, self.held[-1])}

    def _price(self, params: Params) -> float:
        """Seconds, with a trial's overhead. Without a time limit all cost the same, so that timing does not count."""
        return self.prices.seconds(Pipeline.of(params), self._gpu) + OVERHEAD if self.search.seconds else 1

    def _parents(self, costly: bool, rng: random.Random) -> list[Trial]:
        """Drawn by their place and against their price, so that like places get like time."""
        contenders = self._contenders(costly)
        weights = [1 / (place + 3) / self._price(trial.params) for place, trial in enumerate(contenders)]
        return contenders and rng.choices(contenders, weights, k=TRIES)

    def _newcomers(self, costly: bool) -> Iterator[Setting]:
        parent = min((trial.params for trial in self._contenders(False)[:5]), key=self._price, default=BASELINE)
        for key, option in self.options.items():
            if key not in self._best and option.method.uses_gpu == costly:
                yield fitted(self.space, first_try(option, parent, self.pixels, self._gpu), self.pixels)

    def _swapped(self, rng: random.Random) -> Iterator[Setting]:
        donors = [(key[0], trial) for key, trial in self._promising().items() if not _costly(trial.params)]
        # A new model leaves the filtered cube as it is.
        weights = [(3 if stage == "model" else 1) / self._price(donor.params) for stage, donor in donors]
        for parent in self._parents(False, rng) if donors else ():
            stage, donor = rng.choices(donors, weights)[0]
            kept = {key: value for key, value in parent.params.items() if key.partition(".")[0] != stage}
            given = {key: value for key, value in donor.params.items() if key.partition(".")[0] == stage}
            yield fitted(self.space, kept | given, self.pixels)

    def _tuned(self, costly: bool, visible: int, rng: random.Random) -> Iterator[Setting | None]:
        for parent in self._parents(costly, rng):
            fixed = self._fixed(parent.params)
            family = json.dumps(fixed)
            if family not in self._samplers:
                block = Block({stage: (self._narrowed(stage, fixed),) for stage in STAGES})
                space = replace(self.space, blocks=(block,))
                self._samplers[family] = Proposer(space, self.search.sampler, self.objectives, self.search.seed, False)
            yield self._samplers[family].propose(self._families[family], visible)

    def _fixed(self, params: Params) -> Params:
        """What a family of trials has in common: its methods, and their parameters that are not searched."""
        searched = {f"{stage}.{key}" for stage in STAGES for key in self._domains(stage, params)}
        return {key: value for key, value in params.items() if key not in searched}

    def _domains(self, stage: str, params: Params) -> dict[str, Domain]:
        option = self.options.get((stage, params[stage]))  # a resumed study may name a method that is now left out
        return option.domains if option else {}

    def _narrowed(self, stage: str, fixed: Params) -> Option:
        method = type(getattr(Pipeline.of(fixed), stage))
        pinned = {key: Choice((fixed[f"{stage}.{key}"],)) for key in method.parameters if f"{stage}.{key}" in fixed}
        return Option(method, self._domains(stage, fixed) | pinned)

    def reason_to_stop(self, trial: Trial, elapsed: float) -> str | None:
        """Whether a trial outside the portfolio cannot finish in time, or lies too far behind after a fold."""
        progress = trial.progress
        if progress.step >= progress.steps or self.in_portfolio(trial):
            return None
        epochs = progress.steps // len(self.held)
        if self.search.seconds and epochs > 1:
            pace = elapsed / (progress.step + 2)  # the first step also pays for starting up
            if pace * (progress.steps - progress.step) > self.budget.remaining:
                return f"It would have taken about {pace * progress.steps:.0f} s, which the search no longer had."
            if pace * epochs > finishing_allowance(self.search.seconds):
                return f"Its refit would have taken about {pace * epochs:.0f} s. A longer search.time allows more."
        fold, within = divmod(progress.step, epochs)
        leaders = self._led_at.get(json.dumps(trial.params), self.leaders)
        if within or len(self.objectives) > 1 or not leaders:
            return None
        scores = [other.progress.curves["best"][fold * other.progress.steps // len(self.held) - 1] for other in leaders]
        score, usual = progress.curves["best"][-1], float(np.median(scores))
        if out_of_reach(score, usual, self.held[fold - 1]):
            return f"After fold {fold} it scored {score:.2%}, and the leading trials {usual:.2%}."
        return None

    def in_portfolio(self, trial: Trial) -> bool:
        return any(trial.params == setting.params for setting in self.portfolio)


def _costly(params: Params) -> bool:
    return Pipeline.of(params).uses_gpu


def _turn(option: Option) -> int:
    name = option.method.name
    return FIRST_NETWORKS.index(name) if name in FIRST_NETWORKS else len(FIRST_NETWORKS)
