"""Which proposer and pruner a group gets."""

import math

from hsitune.search.auto.portfolio import earlier_settings
from hsitune.search.auto.strategy import Budget, Strategy
from hsitune.search.halving import Halving
from hsitune.search.proposer import Proposer, Sampler
from hsitune.search.pruning import MedianPruner, Pruner
from hsitune.search.scout import FEWEST_TRIALS, Scout
from hsitune.spec.plan import Group, Plan


def steering(plan: Plan, group: Group, budget: Budget, halving: Halving | None) -> tuple[Proposer, Pruner]:
    if plan.spec.steered:
        strategy = Strategy(plan, group, budget)
        return strategy, strategy
    search = plan.spec.search
    defaults = not plan.auto or bool(search.compare)  # all the papers' schedules would outlast any budget
    first = earlier_settings(plan, group)
    glimpse, halved = (halving.glimpse, halving.runners) if halving else (None, ())
    scouts = halving and search.sampler == "tpe" and (search.trials or math.inf) >= FEWEST_TRIALS
    kind = Scout if scouts else Sampler
    sampler = kind(group.space, search.sampler, list(search.objective), search.seed, defaults, first, glimpse)
    return sampler, MedianPruner(plan, halved)
