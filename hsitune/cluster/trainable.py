"""A trial as Ray Tune runs it. Workers import this, so it stays clear of Optuna and MLflow."""

from typing import Any

from ray import tune

from hsitune.cluster.worker import Job, run_trial


class NoStorage:
    """In place of Tune's storage, which every node would have to see. Tune skips a storage that is false."""

    trial_dir_name = experiment_dir_name = "none"

    def __bool__(self) -> bool:
        return False


class TrialActor(tune.Trainable):
    def setup(self, config: dict[str, Any], job: Job) -> None:  # type: ignore[override]
        self.job = job
        self.reset_config(config)

    def reset_config(self, config: dict[str, Any]) -> bool:
        self.reports = run_trial(self.job, config["order"])
        return True

    def step(self) -> dict[str, Any]:
        return {"report": next(self.reports)}

    def _setup_logdir(self) -> None:
        """A trial has no folder."""
