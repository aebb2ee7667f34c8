"""A trial as Ray Tune runs it. Workers import this, so it stays clear of Optuna and MLflow."""

from typing import Any

from ray import tune

from hsitune.search.cluster import Request
from hsitune.search.worker import Job, run_trial


def placement(request: Request) -> tune.PlacementGroupFactory:
    return tune.PlacementGroupFactory([{"CPU": request.cpu, "GPU": request.gpu}])


class TrialActor(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return placement(config["order"].request)

    def setup(self, config: dict[str, Any], job: Job) -> None:  # type: ignore[override]
        self.job = job
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        self.reports = run_trial(self.job, config["order"])
        return True

    def step(self) -> dict[str, Any]:
        return {"report": next(self.reports)}
