"""Every private part of MLflow that hsitune uses, each with what the public way would cost.

Times are CPU seconds on one core of an AMD EPYC virtual machine, with MLflow 3.19.
"""

import math
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from hsitune.errors import UserError

FITS = ("3.16", "3.17", "3.18", "3.19")
ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def require_fit() -> None:
    if ".".join(mlflow.__version__.split(".")[:2]) not in FITS:
        raise UserError(
            f"A workspace's own database needs MLflow {FITS[0]} to {FITS[-1]}, and {mlflow.__version__} is installed. "
            f"Install one of those: pip install 'mlflow=={FITS[-1]}.*'"
        )


def empty_database() -> bytes:
    """MLflow's tables, made in memory in 0.8 s.

    The client takes twice that, and then waits on the disk for each of some 70 migrations. If it is killed among them,
    it leaves a database that cannot be opened.
    """
    import mlflow.store.model_registry.dbmodels.models  # noqa: F401
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import StaticPool, create_engine

    with closing(sqlite3.connect(":memory:")) as memory:
        _initialize_tables(create_engine("sqlite://", creator=lambda: memory, poolclass=StaticPool))
        return memory.serialize()


def move_artifacts(database: Path, old: str, new: str) -> None:
    """MLflow stores absolute addresses, and no call changes them.

    Its UI and its model server would find nothing in a moved workspace, and a copy would write into its original.
    """
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for table, column in ADDRESSES:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                {"new": new, "old": old},
            )


def forget_artifact_addresses() -> None:
    """The client remembers them by run id, which a copied workspace shares with its original."""
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    _artifact_repos_cache.clear()


class _Rows:
    """Takes the client's three calls that make a run, and keeps the rows that they would write."""

    def __init__(self, store: Any, artifacts: str) -> None:
        self.store, self.artifacts = store, artifacts
        self.runs: dict[str, dict[str, Any]] = {}
        self.others: dict[str, dict[Any, dict[str, Any]]] = defaultdict(dict)  # by table and key

    def create_run(self, experiment: str, start: int, tags: dict[str, str], name: str) -> Any:
        run = uuid4().hex
        self.runs[run] = {
            "run_uuid": run,
            "name": name,
            "experiment_id": int(experiment),
            "start_time": start,
            "artifact_uri": f"{self.artifacts}/{run}/artifacts",
            "user_id": "unknown",
            "source_type": "UNKNOWN",
        } | dict.fromkeys(("source_name", "entry_point_name", "source_version"), "")
        for key, value in (tags | {"mlflow.runName": name}).items():
            self.others["SqlTag"][run, key] = {"run_uuid": run, "key": key, "value": value}
        return SimpleNamespace(info=SimpleNamespace(run_id=run))

    def log_batch(self, run: str, metrics: Sequence[Metric], params: Sequence[Param], synchronous: bool) -> None:
        for param in params:
            self.others["SqlParam"][run, param.key] = {"run_uuid": run, "key": param.key, "value": param.value}
        for metric in sorted(metrics, key=lambda metric: metric.step):
            row = {"run_uuid": run, "key": metric.key, "timestamp": metric.timestamp, "step": metric.step}
            row |= {"is_nan": math.isnan(metric.value), "value": self.store.sanitize_metric_value(metric.value)[1]}
            self.others["SqlMetric"][run, metric.key, metric.step] = row
            self.others["SqlLatestMetric"][run, metric.key] = row

    def set_terminated(self, run: str, status: str, end: int) -> None:
        self.runs[run] |= {"status": status, "end_time": end}

    def write(self) -> None:
        from mlflow.store.tracking.dbmodels import models

        with self.store.ManagedSessionMaker(read_only=False) as session:
            for table, rows in ({"SqlRun": self.runs} | self.others).items():
                if rows:
                    session.execute(getattr(models, table).__table__.insert(), list(rows.values()))


@contextmanager
def one_transaction(client: MlflowClient, experiment: str) -> Iterator[Any]:
    """Stands in for the client, and writes the block's new runs at its end, all or none.

    200 cheap trials take 0.15 s so. Through the client they take 5.5 s and 1,000 commits, in a search of 15 s.
    """
    yield (rows := _Rows(client._tracking_client.store, client.get_experiment(experiment).artifact_location))
    rows.write()


def ui_application(tracking: str, registry: str, artifacts: str) -> Any:
    """The UI for this process to serve.

    `mlflow server` imports MLflow again in a child, which outlives a killed parent. And it has no switch for its
    assistant, which calls language-model services.
    """
    require_fit()
    os.environ.update(  # what `mlflow server` hands to its workers
        _MLFLOW_SERVER_FILE_STORE=tracking,
        _MLFLOW_SERVER_REGISTRY_STORE=registry,
        _MLFLOW_SERVER_ARTIFACT_ROOT=artifacts,
        _MLFLOW_SERVER_BOOT_ID=uuid4().hex,
        _MLFLOW_IN_JOB_EXECUTOR="false",
        _MLFLOW_SGI_NAME="uvicorn",
    )
    from mlflow.server.assistant.api import assistant_router

    assistant_router.routes.clear()
    from mlflow.server.fastapi_app import app

    return app
