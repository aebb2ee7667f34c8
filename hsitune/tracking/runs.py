"""A study's MLflow runs: a parent, and a child for each finished trial."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag

from hsitune.study.preview import as_yaml, read_preview
from hsitune.study.trials import Trial
from hsitune.tracking.descriptions import dataset, provenance, verbatim
from hsitune.tracking.experiments import open_experiment, study_runs
from hsitune.tracking.overrides import one_transaction
from hsitune.tracking.server import connect, if_there, outside_uri
from hsitune.training.metrics import SCORES
from hsitune.workspace import Workspace, created

STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
BATCH = 900
NOTE = "mlflow.note.content"


class StudyRuns:
    """Opening finds the runs that an earlier attempt left, so that no trial is logged twice, deleted or not."""

    def __init__(self, workspace: Workspace, folder: Path, say: Callable[[str], None], had_runs: bool = False) -> None:
        self.workspace, self.folder, self.client = workspace, folder, connect(workspace)
        self.preview = read_preview(folder)
        self.title = f"{folder.parent.name} {folder.name}"
        self._tags = {"hsitune.study": folder.name} | ({"hsitune.created": began} if (began := created(folder)) else {})
        existing = study_runs(self.client, folder)
        parent = next((run for run in existing if run.data.tags.get("hsitune.role") == "study"), None)
        if existing:
            self.experiment: str = (parent or existing[0]).info.experiment_id
        else:
            self.experiment, news = open_experiment(self.client, workspace, folder.parent.name)
            if had_runs:
                news = f"{news or 'MLflow no longer has the runs of this study.'} Its trials are logged again."
            if news:
                say(news)
        self.client.set_experiment_tag(self.experiment, "hsitune.name", folder.parent.name)
        if existing and not (parent and is_active(parent)):
            say("The study's run was deleted in MLflow. It is back, to hold the study; deleted trials stay deleted.")
        if parent and not is_active(parent):
            self.client.restore_run(parent.info.run_id)
        self.parent: str = parent.info.run_id if parent else self.start_run("study")
        self.client.update_run(self.parent, "RUNNING")
        self.describe(self.parent)

        self.runs: dict[int, str] = {}
        self.logged = set(range(int(parent.data.tags.get("hsitune.trials", 0)) if parent else 0))  # purged ones too
        for run in existing:
            if run.info.experiment_id == self.experiment and "hsitune.trial" in run.data.tags:
                self.runs[number := int(run.data.tags["hsitune.trial"])] = run.info.run_id
                if run.info.status != "RUNNING" or not is_active(run):
                    self.logged.add(number)
                if is_active(run) and run.data.tags.get("mlflow.parentRunId") != self.parent:
                    self.client.set_tag(run.info.run_id, "mlflow.parentRunId", self.parent)

    @property
    def deleted(self) -> bool:
        """Whether the study's run has been, by itself or with its experiment, since this was opened."""
        return not is_active(if_there(self.client.get_run, self.parent))

    def start_run(self, role: str) -> str:
        tags = self._tags | {"hsitune.role": role}
        return self.client.create_run(self.experiment, tags=tags, run_name=self.title).info.run_id

    def describe(self, run: str) -> None:
        """MLflow's parameters cannot change, so they hold only what a study cannot change either."""
        if not (preview := self.preview):
            return
        search = preview.spec["search"]
        params = {"search.objective": ", ".join(search["objective"]), "search.sampler": search["sampler"]}
        params |= {f"split.{name}": str(preview.split[name]) for name in ("train", "validation", "test", "folds")}
        tags = provenance(preview) | {"split.protocol": preview.spec["split"]["protocol"]}
        listed = [Param(*pair) for pair in params.items()], [RunTag(*pair) for pair in tags.items()]
        self.client.log_batch(run, [], *listed, synchronous=True)
        self.client.log_inputs(run, [dataset(preview)])
        texts = preview.beside | {"spec.yaml": as_yaml(preview.spec)}
        log_files(self.client, run, {name: text.encode() for name, text in texts.items()})

    def log_trials(self, trials: Sequence[Trial]) -> None:
        """If this fails, open the runs anew."""
        by_call = outside_uri() or self.runs.keys() - self.logged  # a run that was left half written is finished so
        with nullcontext(self.client) if by_call else one_transaction(self.client, self.experiment) as client:
            for trial in trials:
                if trial.number not in self.logged:
                    self._log_trial(client, trial)

    def _log_trial(self, client: MlflowClient, trial: Trial) -> None:
        start, end = int(trial.started * 1000), int((trial.started + trial.seconds) * 1000)
        if trial.number not in self.runs:
            tags = self._tags | {
                "mlflow.parentRunId": self.parent,
                "hsitune.trial": str(trial.number),
                "hsitune.node": trial.node,
                "hsitune.device": trial.device,
                "hsitune.state": trial.state,
            }
            if trial.reason:
                tags |= {"hsitune.reason": trial.reason[:4000], NOTE: verbatim(trial.reason)[:4000]}
            name = f"{trial.number}: {trial.stages}"
            if group := self.preview and self.preview.group_title(trial.group)[:150]:
                tags["hsitune.group"], name = group, f"{name} ({group})"
            self.runs[trial.number] = client.create_run(self.experiment, start, tags, name).info.run_id
        values = {f"validation_{name}": value for name, value in trial.scores.items()} | trial.progress.costs
        if curves := _by_epoch(trial):
            values["best_epoch"] = trial.progress.epoch
        metrics = [Metric(name, value, end, 0) for name, value in values.items()]
        for name, curve in curves.items():
            metrics += [Metric(f"curve/{name}", value, end, epoch) for epoch, value in enumerate(curve, 1)]
        params = [Param(name, str(value)) for name, value in trial.params.items()]
        for first in range(0, max(1, len(metrics)), BATCH):
            batch = metrics[first : first + BATCH]
            client.log_batch(self.runs[trial.number], batch, [] if first else params, synchronous=True)
        client.set_terminated(self.runs[trial.number], STATUS[trial.state], end)
        self.logged.add(trial.number)

    def close(self, status: str) -> None:
        if status == "FINISHED":
            self.client.set_tag(self.parent, "hsitune.trials", len(self.logged))
        self.client.set_terminated(self.parent, status)


def is_active(run: Run | None) -> bool:
    return run is not None and run.info.lifecycle_stage == "active"


def _by_epoch(trial: Trial) -> dict[str, list[float]]:
    """Over the folds that ran to their end, or else the first so far. A fold's scores take in those before it."""
    epochs, curves = trial.params.get("model.epochs", 1), {}
    for name, steps in trial.progress.curves.items() if epochs > 1 else ():
        folds = [steps[first : first + epochs] for first in range(0, max(1, len(steps) - epochs + 1), epochs)]
        if name == "loss":
            curves[name] = list(map(fmean, zip(*folds, strict=True)))
        elif name in ("brier", *SCORES):
            curves[name] = folds[-1]
    return curves


def log_files(client: MlflowClient, run: str, files: Mapping[str, bytes]) -> None:
    with TemporaryDirectory() as scratch:
        for path, content in files.items():
            (file := Path(scratch, path)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        client.log_artifacts(run, scratch)
