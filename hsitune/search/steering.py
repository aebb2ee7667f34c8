"""Which proposer and pruner a group gets."""

from hsitune.search.auto.portfolio import earlier_settings
from hsitune.search.auto.strategy import Budget, Strategy
from hsitune.search.proposer import Proposer, Sampler
from hsitune.search.pruning import MedianPruner, Pruner
from hsitune.spec.plan import Group, Plan


def steering(plan: Plan, group: Group, budget: Budget) -> tuple[Proposer, Pruner]:
    if plan.spec.steered:
        strategy = Strategy(plan, group, budget)
        return strategy, strategy
    search = plan.spec.search
    defaults = not plan.auto or bool(search.compare)  # all the papers' schedules would outlast any budget
    first = earlier_settings(plan, group)
    return Sampler(group.space, search.sampler, list(search.objective), search.seed, defaults, first), MedianPruner(
        plan
    )
