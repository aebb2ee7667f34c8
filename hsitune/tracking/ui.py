"""The MLflow UI, served by this very process, so that it starts sooner and can leave no child behind."""

import logging
import os
import socket
import warnings
from collections.abc import Callable

from hsitune.tracking.experiments import study_runs
from hsitune.tracking.overrides import ui_application
from hsitune.tracking.pages import MODE, winners_page
from hsitune.tracking.server import connect, registry_uri, tracking_uri
from hsitune.workspace import Workspace


def serve(workspace: Workspace, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """`announce` gets the address of the experiment last worked on. It returns when the server is stopped."""
    os.environ.update(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", MLFLOW_ENABLE_AI_GATEWAY="false")
    warnings.filterwarnings("ignore", "starlette.middleware.wsgi is deprecated")
    import uvicorn

    tracking, registry = tracking_uri(workspace), registry_uri(workspace)
    application = ui_application(
        tracking, tracking if registry.startswith("http") else registry, workspace.artifacts.as_uri()
    )
    # The page asks for a presigned address before each artifact, and then does without.
    logging.getLogger("mlflow.server.handlers").addFilter(lambda record: "Presigned" not in record.getMessage())
    announce("http://{}:{}/{}".format(*listener.getsockname(), _first_page(workspace)))
    uvicorn.Server(uvicorn.Config(application, log_level="warning", timeout_graceful_shutdown=2)).run([listener])


def _first_page(workspace: Workspace) -> str:
    client = connect(workspace)
    for folder in reversed(workspace.study_folders()):
        if runs := study_runs(client, folder, "study"):
            return winners_page(client, runs[0].info.experiment_id, save=workspace.writable)
    return f"#/experiments?{MODE}"
