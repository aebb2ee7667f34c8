"""An attempt as Ray Tune runs it. Workers import this, so it stays clear of Optuna and MLflow."""

import os
from typing import Any

import ray
from ray import tune

from hsitune.cluster.worker import Attempt, Job, run_trial


class TrialActor(tune.Trainable):
    spoiled = False

    def __init__(self, *arguments: Any, **named: Any) -> None:
        os.environ["RAY_CHDIR_TO_TRIAL_DIR"] = "0"
        super().__init__(*arguments, **named)

    @classmethod
    def default_resource_request(cls, config: dict[str, Attempt]) -> tune.PlacementGroupFactory:
        slot = config["attempt"].slot
        return tune.PlacementGroupFactory([{"CPU": slot.cpu, "GPU": slot.gpu}])

    def setup(self, config: dict[str, Attempt], job: Job) -> None:  # type: ignore[override]
        self.job = job
        self.reset_config(config)

    def reset_config(self, config: dict[str, Attempt]) -> bool:
        if self.spoiled:
            ray.actor.exit_actor()  # the attempt is then made again, on a new worker
        self.reports = run_trial(self.job, config["attempt"].order)
        return True

    def step(self) -> dict[str, Any]:
        report = next(self.reports)
        self.spoiled = report.state == "failed" and "CUDA" in report.reason  # such an error outlasts its trial
        return {"report": report}
