"""The Optuna study on disk: the one source of truth, written only by the driver."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import optuna
from optuna.samplers import RandomSampler
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from hsitune.files import write_whole
from hsitune.search.proposer import distributions
from hsitune.spec.plan import Plan
from hsitune.study.stored import holding_study
from hsitune.study.trials import Trial
from hsitune.workspace import Workspace, check_format, created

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


def _load(storage: JournalStorage) -> optuna.Study | None:
    names = optuna.study.get_all_study_names(storage)
    return optuna.load_study(study_name=names[0], storage=storage, sampler=RandomSampler()) if names else None


def _trials(study: optuna.Study | None) -> list[Trial]:
    """A trial whose end was written but not yet its state counts as ended."""
    return (
        [Trial.model_validate(each.user_attrs["trial"]) for each in study.get_trials(deepcopy=False)] if study else []
    )


def read_trials(folder: Path) -> list[Trial]:
    """A study's trials, whether or not it is running."""
    check_format(json.loads((folder / "study.json").read_bytes()).get("format"), FORMAT, f"The study in {folder}")
    return _trials(_load(_storage(folder)))


class Study:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan, self.store = folder, plan, folder / "store"
        header, journal = folder / "study.json", folder / "study.journal"
        if header.exists():
            check_format(json.loads(header.read_bytes()).get("format"), FORMAT, f"The study in {folder}")
        began = created(folder) if header.exists() else datetime.now(UTC).isoformat()
        spec = plan.spec.model_dump(mode="json", exclude_unset=True)
        about = {"format": FORMAT, "created": began, "fingerprints": plan.fingerprints, "spec": spec}
        write_whole(header, json.dumps(about).encode())
        with journal.open("a+b") as file:  # a crash in mid-write leaves half a line
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)
        storage, directions = _storage(folder), [optuna.study.StudyDirection.MAXIMIZE] * len(plan.spec.search.objective)
        self._optuna = _load(storage) or optuna.create_study(
            storage=storage, sampler=RandomSampler(), study_name=plan.spec.name, directions=directions
        )
        self.trials = _trials(self._optuna)

    def start(self, trial: Trial) -> None:
        params, domains = distributions(self.plan.groups[trial.group].space, trial)
        prefix = f"{trial.group}:" if len(self.plan.groups) > 1 else ""  # a name keeps one distribution for good
        template = optuna.create_trial(
            state=TrialState.RUNNING,
            params={prefix + name: value for name, value in params.items()},
            distributions={prefix + name: domain for name, domain in domains.items()},
            user_attrs={"trial": trial.model_dump(mode="json")},
        )
        self._optuna.add_trial(template)  # one write, where `ask` would take one for each parameter
        self.trials.append(trial)

    def save(self, trial: Trial) -> None:
        optuna.Trial(self._optuna, trial.number).set_user_attr("trial", trial.model_dump(mode="json"))

    def end(self, trial: Trial) -> None:
        self.save(trial)
        values = trial.objectives(list(self.plan.spec.search.objective)) if trial.state == "complete" else None
        self._optuna.tell(trial.number, values, STATES[trial.state])


@contextmanager
def open_study(workspace: Workspace, plan: Plan) -> Iterator[Study]:
    """The plan's study, new or resumed, held against any other driver."""
    folder = workspace.study_folder(plan.spec.name, plan.identity)
    folder.mkdir(parents=True, exist_ok=True)
    with holding_study(folder):
        yield Study(folder, plan)


def what_changed(workspace: Workspace, plan: Plan) -> list[str]:
    """What sets a new study apart from the last one under its name."""
    earlier = workspace.study_folders(plan.spec.name)
    if not earlier or workspace.study_folder(plan.spec.name, plan.identity) in earlier:
        return []
    before = json.loads((earlier[-1] / "study.json").read_bytes())["fingerprints"]
    return [part for part, fingerprint in plan.fingerprints.items() if before.get(part) != fingerprint]
