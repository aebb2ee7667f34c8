"""Which setting to try next."""

import copy
import json
import random
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Protocol

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from hsitune.methods.parameters import Choice, Domain
from hsitune.pipeline.pipeline import Pipeline
from hsitune.spec.space import Setting, Space
from hsitune.study.trials import Trial

STARTUP = 6  # scored trials before a model-based sampler starts to learn
BEST, LATEST = 25, 75  # the history that a sampler sees, so that it does not slow down as trials pile up
ASKS, DRAWS = 3, 200  # tries at a setting that is new and can run: from the sampler, then at random

optuna.logging.set_verbosity(optuna.logging.WARNING)
warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


def _distribution(domain: Domain) -> BaseDistribution:
    if isinstance(domain, Choice):
        return CategoricalDistribution(domain.values)
    if domain.whole:
        return IntDistribution(int(domain.low), int(domain.high), domain.log, int(domain.step or 1))
    return FloatDistribution(domain.low, domain.high, domain.log, domain.step)


def _suggest(trial: optuna.Trial, name: str, domain: Domain) -> Any:
    if isinstance(domain, Choice):
        return trial.suggest_categorical(name, domain.values)
    if domain.whole:
        return trial.suggest_int(name, int(domain.low), int(domain.high), step=int(domain.step or 1), log=domain.log)
    return round(trial.suggest_float(name, domain.low, domain.high, step=domain.step, log=domain.log), 12)


def suggested(space: Space, trial: optuna.Trial) -> Setting:
    return space.walk(lambda name, domain, _: _suggest(trial, name, domain))


def distributions(space: Space, trial: Trial) -> tuple[dict[str, Any], dict[str, BaseDistribution]]:
    """The trial's choices as Optuna holds them, less any that lie outside the space."""
    made = {name: pair for name, pair in space.choices(trial.block, trial.params).items() if pair[1] in pair[0]}
    return {name: value for name, (_, value) in made.items()}, {name: _distribution(made[name][0]) for name in made}


class _Past(FrozenTrial):
    def __deepcopy__(self, memo: object) -> FrozenTrial:
        """Optuna copies each trial that it is shown, which took as long as sampling. It only renumbers the copy."""
        return copy.copy(self)


class Proposer(Protocol):
    """Proposes for one group. A proposal depends only on the seed and the trials shown, so a search can resume."""

    exhaustive: bool  # it proposes nothing only when every setting has been tried, so it need not be asked again

    def learns(self, count: int) -> bool:
        """Whether the proposal after `count` trials depends on their scores."""

    def propose(self, trials: list[Trial], visible: int, cpu_only: bool = False) -> Setting | None:
        """A new setting that can run, if it has one. Trials numbered from `visible` count as running."""


class Sampler:
    """Proposes from the whole of a space, through Optuna."""

    exhaustive = True

    def __init__(
        self,
        space: Space,
        sampler: str,
        objectives: list[str],
        seed: int,
        defaults: bool = True,
        first: Iterable[Setting] = (),
        glimpse: Callable[[Trial], Trial | None] | None = None,
    ) -> None:
        """It begins with the `first` settings, and then with `defaults` tries each method at its defaults.

        `glimpse` gives what stands in for a trial, for as long as only its beginning may be known.
        """
        self._glimpse = glimpse
        self._glimpses: dict[int, Trial] = {}
        self.space, self.sampler, self.objectives, self.seed = space, sampler, objectives, seed
        self._tried: set[str] = set()
        self._seen = 0
        self._unranked: list[Trial] = []  # not yet both ended and visible
        self._best: list[Trial] = []  # of the rest, the best last
        self._worst: list[float] = []  # by objective
        self._frozen: dict[tuple[int, bool, bool], FrozenTrial] = {}
        self._starts = chain(first, space.starts(random.Random(seed)) if defaults else ())
        self._grid = space.grid()

    def learns(self, count: int) -> bool:
        return self.sampler in ("tpe", "gp") and count >= STARTUP

    def propose(self, trials: list[Trial], visible: int, cpu_only: bool = False) -> Setting | None:
        self._tried.update(json.dumps(trial.params) for trial in trials[self._seen :])
        self._unranked += trials[self._seen :]
        self._seen = len(trials)
        self._rank(visible)
        for setting in self._candidates(trials, visible, cpu_only):
            new = not setting.problem and json.dumps(setting.params) not in self._tried
            if new and not (cpu_only and Pipeline.of(setting.params).uses_gpu):
                return setting
        return None

    def _rank(self, visible: int) -> None:
        """Take in each trial once, so that a proposal costs as much late in a search as early."""
        shown = [trial for trial in self._unranked if trial.number < visible]
        self._glimpses = {each.number: each for each in map(self._glimpse, shown) if each} if self._glimpse else {}
        known = {each.number: each for each in shown if each.state != "running" and each.number not in self._glimpses}
        self._unranked = [trial for trial in self._unranked if trial.number not in known]
        if scored := [trial for trial in known.values() if trial.scores]:
            self._best, self._worst = self._with(scored)

    def _with(self, scored: list[Trial]) -> tuple[list[Trial], list[float]]:
        """The best trials and the worst values, were these among them."""
        rows = [trial.objectives(self.objectives) for trial in scored] + [self._worst] * bool(self._worst)
        best = sorted(self._best + scored, key=lambda trial: trial.rank(self.objectives))[-BEST:]
        return best, [min(values) for values in zip(*rows, strict=True)]

    def _candidates(self, trials: list[Trial], visible: int, cpu_only: bool) -> Iterator[Setting]:
        rng = random.Random(f"{self.seed} {len(trials)}")
        # `islice` shields the lasting generators from being closed with this one. What they yield is gone for
        # good, so they wait for a turn at which any setting will do.
        yield from islice(self._starts, 0 if cpu_only else None)
        if self.sampler != "grid":
            yield from self._ask(trials, visible, rng.getrandbits(31))
            yield from (self.space.draw(rng) for _ in range(DRAWS))
        if self.space.finite and not cpu_only:
            yield from islice(self._grid, None)

    def _ask(self, trials: list[Trial], visible: int, seed: int) -> Iterator[Setting]:
        sampler: BaseSampler = RandomSampler(seed)
        history: list[Trial] = []
        best, worst = self._with(list(self._glimpses.values())) if self._glimpses else (self._best, self._worst)
        if self.learns(len(trials)) and len(best) > 1:
            history = list(
                {each.number: self._glimpses.get(each.number, each) for each in best + trials[-LATEST:]}.values()
            )
            sampler = TPESampler(seed=seed, n_startup_trials=0, multivariate=True, group=True)
            if self.sampler == "gp":
                sampler = GPSampler(seed=seed, n_startup_trials=0, warn_independent_sampling=False)
        study = optuna.create_study(sampler=sampler, directions=["maximize"] * len(self.objectives))
        study.add_trials(self._as_optuna(trial, trial.number < visible, worst) for trial in history)
        for _ in range(ASKS):
            yield suggested(self.space, study.ask())

    def _as_optuna(self, trial: Trial, visible: bool, worst: list[float]) -> FrozenTrial:
        """A pruned trial counts at the score that it reached, and a failed one as the worst."""
        ended = visible and trial.state != "running"
        if (key := (trial.number, ended, trial.number in self._glimpses)) in self._frozen:
            return self._frozen[key]
        params, domains = distributions(self.space, trial)
        values = worst if ended else None
        if ended and trial.scores:
            values = list(trial.objectives(self.objectives))
            values[0] -= 1e-4 * trial.scores["brier"]
        state = TrialState.COMPLETE if ended else TrialState.RUNNING
        frozen = optuna.create_trial(state=state, params=params, distributions=domains, values=values)
        frozen.__class__ = _Past
        if trial.scores or not ended:
            self._frozen[key] = frozen
        return frozen
