"""Addresses in the MLflow UI, and the saved views that they open. MLflow's own view shows no score."""

import json
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run

from hsitune.tracking.server import if_there, outside_uri, without_password

PORT = 5000
MODE = "workflowType=machine_learning"  # or the UI opens on its pages for language models
MOST_COLUMNS = 12  # of parameters


def run_page(experiment: str, run: str) -> str:
    return f"#/experiments/{experiment}/runs/{run}?{MODE}"


def address_of(client: MlflowClient, run_id: str) -> str:
    """On the user's server, or on `hsitune ui`. Empty if the run is deleted."""
    run = if_there(client.get_run, run_id)
    if not run or run.info.lifecycle_stage != "active":
        return ""
    server = uri if (uri := outside_uri() or "").startswith("http") else f"http://127.0.0.1:{PORT}"
    return f"{without_password(server).rstrip('/')}/{run_page(run.info.experiment_id, run_id)}"


def _view(client: MlflowClient, experiment: str, name: str, save: bool, **view: Any) -> str:
    page = f"#/experiments/{experiment}/runs?{MODE}"
    if not save:
        return page
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{name}", json.dumps(view))
    return f"{page}&viewStateShareKey={name}"


def winners_page(client: MlflowClient, experiment: str, save: bool = True) -> str:
    """Every study, the newest first, each with its trials folded under it."""
    name, scores = "attributes.`Run Name`", [f"metrics.`{name}`" for name in ("test_oa", "test_aa")]
    view = {"selectedColumns": scores, "columnOrder": [name, *scores], "columnWidths": {name: 400}}
    return _view(client, experiment, "winners", save, **view)


def ranking_page(client: MlflowClient, parent: Run, params: list[dict[str, Any]]) -> str:
    """A study's trials by score, with the parameters that varied."""
    names = sorted({name for trial in params for name in trial}, key=lambda name: ("." in name, name))
    varied = [name for name in names if len({str(trial[name]) for trial in params if name in trial}) > 1]
    columns = ["metrics.`validation_oa`", "metrics.`validation_aa`"]
    return _view(
        client,
        parent.info.experiment_id,
        parent.data.tags["hsitune.study"],
        save=True,
        searchFilter=f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'",
        orderByKey=columns[0],
        orderByAsc=False,
        selectedColumns=columns + [f"params.`{name}`" for name in varied[:MOST_COLUMNS]],
    )
