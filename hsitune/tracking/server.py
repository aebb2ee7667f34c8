"""Which MLflow a workspace uses."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from filelock import FileLock

from hsitune.files import write_whole
from hsitune.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient


def outside_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(workspace: Workspace) -> str:
    return outside_uri() or f"sqlite:///{quote(workspace.database.as_posix(), safe='/: ')}"


def registry_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri(workspace)


def named_uris() -> list[str]:
    """Those that the user has set."""
    return list(dict.fromkeys(filter(None, (outside_uri(), os.environ.get("MLFLOW_REGISTRY_URI")))))


def without_password(text: str) -> str:
    return re.sub(r"//[^/\s]*@", "//", text)


def connect(workspace: Workspace) -> "MlflowClient":
    from mlflow import MlflowClient

    from hsitune.tracking import overrides

    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it prints the errors that it also raises
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")  # its own take minutes, and can repeat a run
    if outside_uri():
        return MlflowClient(outside_uri(), registry_uri(workspace))
    workspace.require()
    overrides.require_fit()
    if not workspace.database.exists():
        workspace.require_writable()
        with FileLock(workspace.root / "mlflow.lock"):  # two processes must not both create it
            if not workspace.database.exists():
                write_whole(workspace.database, overrides.empty_database())
    client = MlflowClient(tracking_uri(workspace), registry_uri(workspace))
    overrides.forget_artifact_addresses()
    for old in _former_places(client, workspace) if workspace.writable else ():
        overrides.move_artifacts(workspace.database, old, workspace.artifacts.as_uri())
    return client


def _former_places(client: "MlflowClient", workspace: Workspace) -> set[str]:
    """Where its artifacts lay before it was moved. Experiments without a study are the user's, and may be anywhere."""
    from mlflow.entities import ViewType

    return {
        place
        for each in pages(client.search_experiments, ViewType.ALL)
        if re.fullmatch("file:.*/artifacts", place := each.artifact_location)
        and place != workspace.artifacts.as_uri()
        and (
            (workspace.root / "studies" / each.name).exists()
            or "hsitune.name" in each.tags
            or client.search_runs([each.experiment_id], "tags.`hsitune.role` = 'study'", ViewType.ALL, 1)
        )
    }


def pages(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """All that one of the client's searches finds."""
    token = None
    while True:
        yield from (page := search(*arguments, **options, page_token=token))
        if not (token := page.token):
            return


def if_there[Entity](get: Callable[..., Entity], *arguments: Any, **options: Any) -> Entity | None:
    from mlflow.exceptions import MlflowException

    try:
        return get(*arguments, **options)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        return None


def describe_failure(error: BaseException) -> str | None:
    """A sentence for the user, if the error is MLflow's."""
    if type(error).__module__.partition(".")[0] not in ("mlflow", "sqlalchemy", *["requests"] * bool(named_uris())):
        return None
    where = f"MLflow at {' or '.join(named_uris())}" if named_uris() else "The workspace's MLflow"
    reason = "is not answering" if is_outage(error) else f"refused: {str(error).splitlines()[0][:400].rstrip('.')}"
    return without_password(f"{where} {reason}.")


def is_outage(error: BaseException) -> bool:
    """Whether waiting may help: a connection failed, or a server had an error of its own."""
    from requests import RequestException

    if not named_uris():
        return False
    if hasattr(error, "get_http_status_code"):
        return error.get_http_status_code() >= 500 or error.get_http_status_code() == 429
    return isinstance(error, RequestException) and (error.response is None or error.response.status_code >= 500)
