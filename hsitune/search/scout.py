"""Proposals while a search knows little more than its networks' first epochs.

To follow the best of those is to settle on the network that starts fastest. So each network gets an equal share of
trials, drawn around its own leaders. The draws are independent, which keeps those of parallel workers apart.
"""

import math
import random
from collections.abc import Iterator
from typing import Any

from hsitune.methods.parameters import Choice, Domain
from hsitune.search.proposer import STARTUP, Sampler
from hsitune.spec.space import Setting
from hsitune.study.trials import Trial

FEWEST_TRIALS = 18  # of a search; a smaller one has no early rung
FEWEST_KNOWN, LEADERS = 3, 3  # trials of a network
EXPLORE = 0.3  # the share of proposals that are random
KEEP, SPREAD = 0.6, 0.25  # the chance that a leader's choice is kept, and the deviation as a share of a range


def nearby(domain: Domain, value: Any, rng: random.Random) -> Any:
    if isinstance(domain, Choice):
        return value if rng.random() < KEEP else domain.draw(rng)
    scale = math.log if domain.log else float
    deviation = SPREAD * (scale(domain.high) - scale(domain.low))
    while True:  # from the domain's own draws, so that steps, whole numbers and ends all hold
        drawn = domain.draw(rng)
        if rng.random() < math.exp(-(((scale(drawn) - scale(value)) / deviation) ** 2) / 2):
            return drawn


class Scout(Sampler):
    """Once enough networks are known to their end, it is the sampler that it extends."""

    _informed = False

    def _ask(self, trials: list[Trial], visible: int, seed: int) -> Iterator[Setting]:
        if not self._informed:
            shown = [self._glimpses.get(trial.number, trial) for trial in trials if trial.number < visible]
            self._informed = (
                sum(each.state == "complete" and "model.epochs" in each.params for each in shown) >= STARTUP
            )
        if self._informed:
            yield from super()._ask(trials, visible, seed)
        elif self.learns(len(trials)) and (rng := random.Random(seed)).random() >= EXPLORE:
            drawn = self.space.draw(rng)
            own = [each for each in shown if (each.block, each.params["model"]) == (drawn.block, drawn.params["model"])]
            own = [each for each in own if each.state in ("complete", "pruned") and each.scores]
            if len(own) >= FEWEST_KNOWN:
                leaders = sorted(own, key=lambda trial: trial.rank(self.objectives))[-LEADERS:]
                yield self._around(rng.choice(leaders), rng)

    def _around(self, leader: Trial, rng: random.Random) -> Setting:
        made = self.space.choices(leader.block, leader.params)

        def choose(name: str, domain: Domain, _: Any) -> Any:
            if name not in made or (value := made[name][1]) not in domain:
                return domain.draw(rng)
            return value if name.rpartition("/")[2] in ("block", "model") else nearby(domain, value, rng)

        return self.space.walk(choose)
