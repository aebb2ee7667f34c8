"""The MLflow UI, served by this very process, so that it starts sooner and can leave no child behind."""

import os
import socket
from collections.abc import Callable
from uuid import uuid4

from hsitune.tracking.location import artifact_root
from hsitune.tracking.server import connect, tracking_uri
from hsitune.workspace import Workspace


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
    )
    import uvicorn
    from mlflow.server.fastapi_app import app

    client, address = connect(workspace), "http://{}:{}/".format(*listener.getsockname())
    for folder in workspace.study_folders()[-1:]:
        if experiment := client.get_experiment_by_name(folder.parent.name):
            address += f"#/experiments/{experiment.experiment_id}/runs"
    announce(address)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])
