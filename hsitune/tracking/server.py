"""Which MLflow a workspace uses."""

import logging
import os
import re
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from hsitune.errors import UserError
from hsitune.files import write_whole
from hsitune.tracking.location import follow_move
from hsitune.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient


def outside_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(workspace: Workspace) -> str:
    return outside_uri() or f"sqlite:///{quote(str(workspace.root / 'mlflow.db'), safe='/: ')}"


def connect(workspace: Workspace) -> "MlflowClient":
    from mlflow import MlflowClient

    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it prints the errors that it also raises
    uri = tracking_uri(workspace)
    if outside_uri():
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")  # its own take minutes, and can repeat a run
    else:
        require(workspace)
        with FileLock(workspace.root / "mlflow.lock"):  # two processes must not both create the tables
            if not (database := workspace.root / "mlflow.db").exists():
                _create_database(database)
            follow_move(workspace)
    return MlflowClient(uri, uri)


def _create_database(path: Path) -> None:
    """MLflow's migrations leave a database that cannot be opened if they are cut short, so they run in memory."""
    import sqlite3

    import mlflow.store.model_registry.dbmodels.models  # noqa: F401
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import StaticPool, create_engine

    with closing(sqlite3.connect(":memory:")) as memory:
        _initialize_tables(create_engine("sqlite://", creator=lambda: memory, poolclass=StaticPool))
        write_whole(path, memory.serialize())


def describe_failure(error: BaseException) -> str | None:
    """A sentence for the user, if the error is that of an MLflow that they named."""
    library = type(error).__module__.partition(".")[0]
    if not (uri := outside_uri()) or library not in ("mlflow", "requests", "sqlalchemy"):
        return None
    reason = "is not answering" if is_outage(error) else f"refused: {str(error).splitlines()[0][:300].rstrip('.')}"
    return re.sub(r"//[^/\s]*@", "//", f"MLflow at {uri} {reason}.")  # without any password


def is_outage(error: BaseException) -> bool:
    """Whether waiting may help: a connection failed, or the server had an error of its own."""
    from requests import RequestException

    if hasattr(error, "get_http_status_code"):
        return error.get_http_status_code() >= 500 or error.get_http_status_code() == 429
    return isinstance(error, RequestException) and (error.response is None or error.response.status_code >= 500)


def require(workspace: Workspace) -> None:
    if not workspace.exists:
        raise UserError(f"There is no workspace at {workspace.root}. Run a search first, or name one with --workspace.")
