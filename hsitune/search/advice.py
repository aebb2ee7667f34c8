"""What limited a search, and what the user can do about it."""

from collections.abc import Iterator

from hsitune.methods import registry
from hsitune.search.auto.portfolio import starting_settings
from hsitune.search.finalists import Jury

EARLY = 0.8  # of `search.time`
AMPLE_GAP = 24


def advice(jury: Jury) -> Iterator[str]:
    plan, search = jury.plan, jury.plan.spec.search
    if not jury.verdict:
        yield "No trial finished in the time, so the winner is one that was cut short. Raise search.time and run again."
        return
    if jury.named and plan.splits[0].nested:
        yield "The score is that trial's own. It flatters if you chose the trial by validation, on the same pixels."
    if not jury.weighs and (best := jury.ranking[0]).number not in [trial.number for trial in jury.verdict.members]:
        yield f"Trial {best.number} has a slightly higher OA, but finds fewer classes. --trial registers it."
    if not plan.auto:
        return
    if len(jury.trials) <= len(starting_settings(plan, jury.group)):
        yield "The budget went no further than the starting settings. Raise it and run again to go on."
    elif search.seconds and not search.trials and max(trial.clock for trial in jury.trials) < EARLY * search.seconds:
        yield "The search ended early, as its trials had stopped improving."
    if plan.spec.split.protocol == "spatial" and plan.space.widest - 1 == plan.spec.split.gap < AMPLE_GAP:
        widest = plan.space.widest
        cramped = [method.name for method in registry.methods("model") if method().window > widest]
        yield (
            f"split.gap {plan.spec.split.gap} limits windows to {widest} pixels. A wider gap would admit wider filters"
            f"{f' and the usual patches of {len(cramped)} networks' if cramped else ''}, and leave fewer labels in use."
        )
