"""What a setting will cost, learned from the trials so far."""

import math
from collections import defaultdict, deque
from statistics import median

from hsitune.data.splits import Split
from hsitune.methods.base import Method
from hsitune.pipeline.pipeline import Pipeline
from hsitune.report.trials import Trial
from hsitune.search.portfolio import for_refit
from hsitune.spec.plan import Plan

# Guesses in seconds for a method that has not run: any without a GPU path, a learned selector, and a network's pass
# over one pixel. They are low, since a trial that turns out too slow is stopped after a few steps.
PLAIN, SELECTOR, PASS = 0.5, 20.0, 4e-4
GPU_SPEEDUP = 10
MAPPING_SECONDS, MAPPING_PACE = 20.0, 10.0  # that a blend's map may take; on a larger scene, for a million pixels
STAGES_PACE = 3.0  # about what a reducer and a filter take of that
MEMORY = 9  # trials of each method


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


class Prices:
    def __init__(self, split: Split) -> None:
        self.folds, self.pixels = len(split.folds), sum(len(fit) for fit, _ in split.folds) / len(split.folds)
        self._steps: dict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=MEMORY))
        self._networks: set[tuple[str, str]] = set()

    def learn(self, trial: Trial) -> None:
        """A trial's seconds per step count against its costly methods if it has any, or else against all three."""
        if trial.state == "failed":
            return
        stages = Pipeline.of(trial.params).stages
        for method in [method for method in stages if method.uses_gpu] or stages:
            self._steps[method.stage, method.name].append(trial.seconds / max(1, trial.progress.step))
            if method.uses_gpu and method.stage == "model":
                self._networks.add((method.stage, method.name))

    def seconds(self, pipeline: Pipeline, gpu: bool) -> float:
        """For all folds."""
        steps = [1, 1, pipeline.model.steps]
        return self.folds * max(n * self._step(method, gpu) for n, method in zip(steps, pipeline.stages, strict=True))

    def _step(self, method: Method, gpu: bool) -> float:
        if seen := self._steps.get((method.stage, method.name)):
            return median(seen)
        if not method.uses_gpu:
            return PLAIN / self.folds
        speed = GPU_SPEEDUP if gpu else 1
        if method.stage != "model":
            return SELECTOR / speed / self.folds
        return min((median(self._steps[key]) for key in self._networks), default=PASS * self.pixels / speed)
