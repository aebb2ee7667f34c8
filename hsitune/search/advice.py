"""What limited a search, and what the user can do about it."""

from collections.abc import Iterator

from hsitune.methods import registry
from hsitune.report.result import Finalist
from hsitune.search.finalists import Jury
from hsitune.search.portfolio import STEADY, WIDE

EARLY = 0.8  # of `search.time`
AMPLE_GAP = 24


def advice(jury: Jury, finalist: Finalist) -> Iterator[str]:
    plan, search = jury.plan, jury.plan.spec.search
    if jury.ranking[0].state != "complete":
        yield "No trial finished in the time, so the winner is one that was cut short. Raise search.time and run again."
        return
    if not plan.auto:
        return
    if jury.keeps_steady and finalist.members == [trial.number for trial in jury.steady]:
        yield (
            f"The validation pixels are worth about {jury.evidence.fields:.0f} fields, and on so few no searched trial "
            "clearly beat the steady starting settings. Those were kept. Label more fields to tell trials apart."
        )
    if len(jury.trials) <= len(STEADY) + len(WIDE):
        yield "The budget went no further than the starting settings. Raise it and run again to go on."
    elif search.seconds and not search.trials and max(trial.clock for trial in jury.trials) < EARLY * search.seconds:
        yield "The search ended early: cheap trials had stopped improving, and no costly one could finish and win."
    if plan.spec.split.protocol == "spatial" and plan.space.widest - 1 == plan.spec.split.gap < AMPLE_GAP:
        widest = plan.space.widest
        cramped = [method.name for method in registry.methods("model") if method().window > widest]
        yield (
            f"split.gap {plan.spec.split.gap} limits windows to {widest} pixels. A wider gap would admit wider filters"
            f"{f' and the usual patches of {len(cramped)} networks' if cramped else ''}, and leave fewer labels in use."
        )
