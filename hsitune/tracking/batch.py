"""Writing many runs to a workspace's own database in one transaction.

Through MLflow's client a run takes five commits and some 30 ms, and the log would fall behind a search of cheap trials.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.store.tracking.dbmodels.models import SqlLatestMetric, SqlMetric, SqlParam, SqlRun, SqlTag

from hsitune.tracking.runs import StudyRuns
from hsitune.tracking.server import outside_uri


class _Batch:
    """Takes the client's three calls that make a run, and keeps the rows that they would write."""

    def __init__(self, client: MlflowClient, experiment: str) -> None:
        self.store = client._tracking_client.store
        self.artifacts = client.get_experiment(experiment).artifact_location
        self.rows: dict[type, dict[Any, dict[str, Any]]] = defaultdict(dict)  # by table and key

    def create_run(self, experiment: str, start: int, tags: dict[str, str], name: str) -> Any:
        run = uuid4().hex
        self.rows[SqlRun][run] = {
            "run_uuid": run,
            "name": name,
            "experiment_id": int(experiment),
            "start_time": start,
            "artifact_uri": f"{self.artifacts}/{run}/artifacts",
            "user_id": "unknown",
            "source_type": "UNKNOWN",
        } | dict.fromkeys(("source_name", "entry_point_name", "source_version"), "")
        for key, value in (tags | {"mlflow.runName": name}).items():
            self.rows[SqlTag][run, key] = {"run_uuid": run, "key": key, "value": value}
        return SimpleNamespace(info=SimpleNamespace(run_id=run))

    def log_batch(self, run: str, metrics: Sequence[Metric], params: Sequence[Param], synchronous: bool) -> None:
        for param in params:
            self.rows[SqlParam][run, param.key] = {"run_uuid": run, "key": param.key, "value": param.value}
        for metric in sorted(metrics, key=lambda metric: metric.step):
            row = {"run_uuid": run, "key": metric.key, "timestamp": metric.timestamp, "step": metric.step}
            row |= {"is_nan": math.isnan(metric.value), "value": self.store.sanitize_metric_value(metric.value)[1]}
            self.rows[SqlMetric][run, metric.key, metric.step] = self.rows[SqlLatestMetric][run, metric.key] = row

    def set_terminated(self, run: str, status: str, end: int) -> None:
        self.rows[SqlRun][run] |= {"status": status, "end_time": end}

    def write(self) -> None:
        with self.store.ManagedSessionMaker(read_only=False) as session:
            for table in (SqlRun, SqlTag, SqlParam, SqlMetric, SqlLatestMetric):
                if rows := list(self.rows[table].values()):
                    session.execute(table.__table__.insert(), rows)


@contextmanager
def together(runs: StudyRuns) -> Iterator[None]:
    """The trials logged in the block are written at its end, all or none. If it fails, open `runs` anew."""
    if outside_uri() or runs.runs.keys() - runs.logged:  # a run that was left half written is finished call by call
        yield
        return
    client, batch = runs.client, _Batch(runs.client, runs.experiment)
    runs.client = batch  # type: ignore[assignment]
    try:
        yield
    finally:
        runs.client = client
    batch.write()
