"""The Optuna study on disk: the one source of truth, written only by the driver."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from filelock import FileLock, Timeout
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from hsitune.errors import UserError
from hsitune.files import write_whole
from hsitune.search.proposer import distributions
from hsitune.spec.plan import Plan
from hsitune.study.trials import Trial
from hsitune.workspace import Workspace, check_format

FORMAT = 2
STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class _SoleWriter:
    """The journal needs no lock of its own, which a killed driver would leave behind."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        """Nothing was taken."""


def _storage(folder: Path) -> JournalStorage:
    return JournalStorage(JournalFileBackend(str(folder / "study.journal"), _SoleWriter()))  # type: ignore[arg-type]


def _trials(storage: JournalStorage) -> list[Trial]:
    trials = []
    for stored in storage.get_all_trials(0, deepcopy=False) if storage.get_all_studies() else ():
        # A trial whose end was written but not yet its state counts as ended.
        trials.append(Trial.model_validate(stored.user_attrs["trial"]))
    return trials


def read_trials(folder: Path) -> list[Trial]:
    """A study's trials, whether or not it is running."""
    check_format(json.loads((folder / "study.json").read_bytes()).get("format"), FORMAT, f"The study in {folder}")
    return _trials(_storage(folder))


class Study:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan, self.store = folder, plan, folder / "store"
        header, journal = folder / "study.json", folder / "study.journal"
        if header.exists():
            check_format(json.loads(header.read_bytes()).get("format"), FORMAT, f"The study in {folder}")
        spec = plan.spec.model_dump(mode="json", exclude_unset=True)
        write_whole(header, json.dumps({"format": FORMAT, "fingerprints": plan.fingerprints, "spec": spec}).encode())
        with journal.open("a+b") as file:  # a crash in mid-write leaves half a line
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)
        self._storage = _storage(folder)
        if not self._storage.get_all_studies():
            directions = [optuna.study.StudyDirection.MAXIMIZE] * len(plan.spec.search.objective)
            self._storage.create_new_study(directions, plan.spec.name)
        self.trials = _trials(self._storage)

    def start(self, trial: Trial) -> None:
        params, domains = distributions(self.plan.groups[trial.group].space, trial)
        prefix = f"{trial.group}:" if len(self.plan.groups) > 1 else ""  # a name keeps one distribution for good
        template = optuna.create_trial(
            state=TrialState.RUNNING,
            params={prefix + name: value for name, value in params.items()},
            distributions={prefix + name: domain for name, domain in domains.items()},
            user_attrs={"trial": trial.model_dump(mode="json")},
        )
        self._storage.create_new_trial(0, template)
        self.trials.append(trial)

    def end(self, trial: Trial) -> None:
        self._storage.set_trial_user_attr(trial.number, "trial", trial.model_dump(mode="json"))
        values = trial.objectives(list(self.plan.spec.search.objective)) if trial.state == "complete" else None
        self._storage.set_trial_state_values(trial.number, STATES[trial.state], values)


@contextmanager
def open_study(workspace: Workspace, plan: Plan) -> Iterator[Study]:
    """The plan's study, new or resumed, held against any other driver."""
    folder = workspace.study_folder(plan.spec.name, plan.identity)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "driver.lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another hsitune is running the study {plan.spec.name}. Wait for it, or stop it.") from None
    with held:
        yield Study(folder, plan)


def what_changed(workspace: Workspace, plan: Plan) -> list[str]:
    """What sets a new study apart from the last one under its name."""
    earlier = workspace.study_folders(plan.spec.name)
    if not earlier or workspace.study_folder(plan.spec.name, plan.identity) in earlier:
        return []
    before = json.loads((earlier[-1] / "study.json").read_bytes())["fingerprints"]
    return [part for part, fingerprint in plan.fingerprints.items() if before.get(part) != fingerprint]
