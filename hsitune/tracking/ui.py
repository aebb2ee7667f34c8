"""The MLflow UI, served by this very process, so that it starts sooner and can leave no child behind."""

import json
import logging
import os
import socket
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from hsitune.tracking.location import artifact_root
from hsitune.tracking.server import connect, tracking_uri
from hsitune.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

MOST_COLUMNS = 12  # of parameters


def serve(workspace: Workspace, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """`announce` gets the address of the study last worked on. It returns when the server is stopped."""
    uri = tracking_uri(workspace)
    os.environ.update(  # what `mlflow server` hands to its workers
        _MLFLOW_SERVER_FILE_STORE=uri,
        _MLFLOW_SERVER_REGISTRY_STORE=uri,
        _MLFLOW_SERVER_ARTIFACT_ROOT=artifact_root(workspace),
        _MLFLOW_SERVER_BOOT_ID=uuid4().hex,
        _MLFLOW_IN_JOB_EXECUTOR="false",
        _MLFLOW_SGI_NAME="uvicorn",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_ENABLE_AI_GATEWAY="false",
    )
    warnings.filterwarnings("ignore", "starlette.middleware.wsgi is deprecated")
    import uvicorn
    from mlflow.server.assistant.api import assistant_router

    assistant_router.routes.clear()  # its chat panel calls language-model services, and has no switch
    from mlflow.server.fastapi_app import app

    # The page asks for a presigned address before each artifact, and then does without.
    logging.getLogger("mlflow.server.handlers").addFilter(lambda record: "Presigned" not in record.getMessage())
    client = connect(workspace)
    page = "".join(_leaderboard(client, folder) for folder in workspace.study_folders()[-1:])
    announce("http://{}:{}/{}".format(*listener.getsockname(), page))
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])


def _leaderboard(client: "MlflowClient", study: Path) -> str:
    """Save a view of the trials by score, with the parameters that varied. MLflow's own shows neither."""
    if (
        experiment := client.get_experiment_by_name(study.parent.name)
    ) is None or experiment.lifecycle_stage != "active":
        return ""
    query = f"tags.`hsitune.study` = '{study.name}'"
    runs = client.search_runs([experiment.experiment_id], query, max_results=200)
    trials = [run.data for run in runs if "hsitune.trial" in run.data.tags]
    names = sorted({name for trial in trials for name in trial.params}, key=lambda name: ("." in name, name))
    varied = [name for name in names if len({trial.params[name] for trial in trials if name in trial.params}) > 1]
    columns = ["metrics.`validation_oa`", "metrics.`validation_aa`", "metrics.`test_oa`"]
    view = {
        "searchFilter": query,
        "orderByKey": columns[0],
        "orderByAsc": False,
        "selectedColumns": columns + [f"params.`{name}`" for name in varied[:MOST_COLUMNS]],
    }
    client.set_experiment_tag(experiment.experiment_id, "mlflow.sharedViewState.leaderboard", json.dumps(view))
    return f"#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning&viewStateShareKey=leaderboard"
