"""How long a model may take to refit, and to map."""

import math

from hsitune.search.auto.portfolio import for_refit
from hsitune.spec.plan import Plan
from hsitune.study.trials import Trial

MAPPING_SECONDS, MAPPING_PACE = 20.0, 10.0  # that a blend's map may take; on a larger scene, for a million pixels
STAGES_PACE = 3.0  # about what a reducer and a filter take of that


def finishing_allowance(limit: float | None) -> float:
    """Seconds that refitting and testing the winner may take, after a search of `limit`."""
    return max(30.0, (limit or math.inf) / 20)


def mapping_share(trial: Trial, plan: Plan) -> float:
    """How much of the time that mapping the scene may take would go to this trial's model."""
    millions = math.prod(plan.scene.size) / 1e6
    # A model that took a sample is refitted on more pixels, and most such models slow down in step with those.
    growth = 1.0
    if sampled := trial.params.get("model.most_pixels"):
        growth = min(len(plan.splits[0].train), for_refit(trial.params)["model.most_pixels"]) / sampled
    seconds = millions * (STAGES_PACE + growth * trial.progress.costs["predict_time"])
    return seconds / max(MAPPING_SECONDS, MAPPING_PACE * millions)
