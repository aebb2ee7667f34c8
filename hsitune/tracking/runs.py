"""A study's MLflow runs: a parent, and a child for each finished trial."""

import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from hsitune.report.comparison import exports
from hsitune.report.front import pareto_table
from hsitune.report.terminal.summary import summary_lines
from hsitune.study.preview import Preview, as_yaml, read_preview
from hsitune.study.result import Result
from hsitune.study.trials import Trial
from hsitune.tracking.descriptions import dataset, describe_lines, provenance, verbatim
from hsitune.tracking.location import artifact_root
from hsitune.tracking.server import connect, outside_uri
from hsitune.training.metrics import SCORES
from hsitune.workspace import Workspace

STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
BATCH = 900
KIND = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens on its pages for language models


class StudyRuns:
    """Opening finds the runs that an earlier attempt left, so that no trial is logged twice."""

    def __init__(self, workspace: Workspace, name: str, study: str) -> None:
        self.client: MlflowClient = connect(workspace)
        self.study = study
        self.preview = read_preview(workspace.study_folder(name, study))
        self.experiment = self._open_experiment(workspace, name)
        self.runs: dict[int, str] = {}
        self.logged: set[int] = set()
        parent = None
        for run in self._existing():
            if "hsitune.trial" not in run.data.tags:
                parent = run
                continue
            self.runs[number := int(run.data.tags["hsitune.trial"])] = run.info.run_id
            if run.info.status != "RUNNING" or run.info.lifecycle_stage == "deleted":
                self.logged.add(number)
        tags = {"hsitune.study": study, "hsitune.role": "study"}
        parent = parent or self.client.create_run(self.experiment, tags=tags, run_name=f"{name} {study}")
        self.parent: str = parent.info.run_id
        if parent.info.lifecycle_stage == "deleted":
            self.client.restore_run(self.parent)
        self.client.update_run(self.parent, "RUNNING")
        if self.preview:
            self._describe(self.preview)

    def _describe(self, preview: Preview) -> None:
        """MLflow's parameters cannot change, so they hold only what a study cannot change either."""
        search = preview.spec["search"]
        params = {"search.objective": ", ".join(search["objective"]), "search.sampler": search["sampler"]}
        params |= {f"split.{name}": str(preview.split[name]) for name in ("train", "validation", "test", "folds")}
        tags = provenance(preview) | {"split.protocol": preview.spec["split"]["protocol"]}
        self._log(self.parent, [], params, tags)
        self.client.log_inputs(self.parent, [dataset(preview)])
        self.client.log_text(self.parent, as_yaml(preview.spec), "spec.yaml")

    def _open_experiment(self, workspace: Workspace, name: str) -> str:
        if (experiment := self.client.get_experiment_by_name(name)) is None:
            location = None if outside_uri() else artifact_root(workspace)
            return self.client.create_experiment(name, location, KIND)
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _existing(self) -> list[Run]:
        runs: list[Run] = []
        query, token = f"tags.`hsitune.study` = '{self.study}'", None
        while True:
            page = self.client.search_runs([self.experiment], query, ViewType.ALL, page_token=token)
            runs += page
            if not (token := page.token):
                return runs

    def log_trial(self, trial: Trial) -> None:
        if trial.number in self.logged:
            return
        start, end = int(trial.started * 1000), int((trial.started + trial.seconds) * 1000)
        if trial.number not in self.runs:
            tags = {
                "mlflow.parentRunId": self.parent,
                "hsitune.study": self.study,
                "hsitune.trial": str(trial.number),
                "hsitune.node": trial.node,
                "hsitune.state": trial.state,
            }
            if trial.reason:
                tags["hsitune.reason"] = trial.reason[:4000]
                tags["mlflow.note.content"] = verbatim(trial.reason)[:4000]
            name = f"{trial.number}: {trial.stages}"
            if group := self.preview and self.preview.group_title(trial.group)[:150]:
                tags["hsitune.group"], name = group, f"{name} ({group})"
            run = self.client.create_run(self.experiment, start, tags, name)
            self.runs[trial.number] = run.info.run_id
        progress = trial.progress
        values = {f"validation_{name}": value for name, value in trial.scores.items()} | progress.costs
        metrics = [Metric(name, value, end, 0) for name, value in values.items()]
        if progress.steps > 1:
            metrics.append(Metric("best_epoch", progress.epoch, end, 0))
            for name in ("loss", "brier", *SCORES):
                points = enumerate(progress.curves.get(name, ()), 1)
                metrics += [Metric(f"curve/{name}", value, end, step) for step, value in points]
        self._log(self.runs[trial.number], metrics, trial.params)
        self.client.set_terminated(self.runs[trial.number], STATUS[trial.state], end)
        self.logged.add(trial.number)

    def log_result(self, result: Result) -> None:
        values = {f"test_{name}": getattr(result.test, name) for name in SCORES}
        values |= {f"test_recall/class_{row.id}": row.recall for row in result.test.classes if row.pixels}
        values |= {f"best_validation_{name}": value for name, value in result.best.validation.items()}
        values |= {"overlap": result.split.overlap, "position_only_oa": result.split.position_only_oa}
        tags = {"mlflow.note.content": describe_lines(summary_lines(result)), "hsitune.model": result.model}
        now, step = int(time.time() * 1000), sum(result.trials.model_dump().values())
        self._log(self.parent, [Metric(name, value, now, step) for name, value in values.items()], {}, tags)
        self.client.log_text(self.parent, result.model_dump_json(indent=2), "result.json")
        for suffix, text in exports(result).items() if result.comparison else ():
            self.client.log_text(self.parent, text, f"comparison{suffix}")
        if result.pareto:
            self.client.log_text(self.parent, pareto_table(result).csv(), "pareto.csv")

    def _log(
        self, run: str, metrics: list[Metric], params: Mapping[str, Any], tags: Mapping[str, str] | None = None
    ) -> None:
        if tags:
            self.client.log_batch(run, tags=[RunTag(*pair) for pair in tags.items()], synchronous=True)
        for start in range(0, max(1, len(metrics)), BATCH):
            listed = [] if start else [Param(name, str(value)) for name, value in params.items()]
            self.client.log_batch(run, metrics[start : start + BATCH], listed, synchronous=True)

    def close(self, status: str) -> None:
        self.client.set_terminated(self.parent, status)


def log_files(workspace: Workspace, name: str, study: str, files: Mapping[str, bytes]) -> None:
    """Put files on a study's parent run, if it has one, and change nothing else."""
    client = connect(workspace)
    if (experiment := client.get_experiment_by_name(name)) is None:
        return
    query = f"tags.`hsitune.study` = '{study}' and tags.`hsitune.role` = 'study'"
    for parent in client.search_runs([experiment.experiment_id], query):
        with TemporaryDirectory() as scratch:
            for path, content in files.items():
                (file := Path(scratch, path)).parent.mkdir(exist_ok=True)
                file.write_bytes(content)
            client.log_artifacts(parent.info.run_id, scratch)
