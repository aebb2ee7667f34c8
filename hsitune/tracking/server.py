"""Which MLflow a workspace uses."""

import os
import sys
from typing import TYPE_CHECKING, NoReturn
from urllib.parse import quote

from filelock import FileLock

from hsitune.errors import UserError
from hsitune.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient


def outside_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(workspace: Workspace) -> str:
    return outside_uri() or f"sqlite:///{quote(str(workspace.root / 'mlflow.db'), safe='/: ')}"


def connect(workspace: Workspace) -> "MlflowClient":
    from mlflow import MlflowClient

    uri = tracking_uri(workspace)
    if outside_uri():
        return MlflowClient(uri, uri)
    require(workspace)
    with FileLock(workspace.root / "mlflow.lock"):  # two processes must not both create the tables
        return MlflowClient(uri, uri)


def require(workspace: Workspace) -> None:
    if not workspace.exists:
        raise UserError(f"There is no workspace at {workspace.root}. Run a search first, or name one with --workspace.")


def serve_ui(workspace: Workspace, port: int) -> NoReturn:
    """Become MLflow's server, with one worker, on the loopback interface."""
    arguments = ["--backend-store-uri", tracking_uri(workspace), "--host", "127.0.0.1", "--port", str(port)]
    arguments += ["--workers", "1", "--artifacts-destination", str(workspace.root / "artifacts")]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *arguments], environment)
