"""A study's folder, and the results in it. A result is stored with its model's key, and never a version's number."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from hsitune.data.splits.split import digest
from hsitune.errors import UserError, suggestion
from hsitune.files import write_whole
from hsitune.study.result import FORMAT, Finalist, Result
from hsitune.workspace import Workspace, check_format

OF_THE_MOMENT = {"model", "promotion", "address"}  # only the registry can fill these in


def find_studies(workspace: Workspace, name: str, study: str | None = None) -> list[Path]:
    """The folders under a name, the one last worked on at the end. With an id, only that one."""
    every = workspace.study_folders()
    if not every:
        raise UserError(f"There is no study in {workspace.root}. Run a search first, or name another --workspace.")
    if not (folders := [folder for folder in every if folder.parent.name == name]):
        raise UserError(f"There is no study named {name}. {suggestion(name, {folder.parent.name for folder in every})}")
    if not (chosen := [folder for folder in folders if study in (None, folder.name)]):
        raise UserError(f"{name} has no study {study}. {suggestion(study, [folder.name for folder in folders])}")
    return chosen


@contextmanager
def holding_study(folder: Path) -> Iterator[None]:
    try:
        held = FileLock(folder / "driver.lock").acquire(blocking=False)
    except Timeout:
        raise UserError(
            f"Another hsitune is running the study {folder.parent.name}. Wait for it, or stop it."
        ) from None
    with held:
        yield


def _read(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    stored = json.loads(path.read_bytes())
    check_format(stored.get("format"), FORMAT, f"The result in {path.parent}")
    if "key" not in stored:  # as it was made before results held it
        best = Finalist.model_validate(stored["best"])
        fit = digest(stored["study"], np.array(best.members) if stored["format"] == 1 else best.key)
        stored["key"] = f"{fit}-{stored['final_fit']}"
    return stored


def last_key(folder: Path) -> str | None:
    """None until the study has finished once."""
    return stored["key"] if (stored := _read(folder / "result.json")) else None


def stored_keys(folder: Path) -> set[str]:
    return {path.stem for path in folder.glob("results/*.json")}.union(filter(None, [last_key(folder)]))


def read_result(folder: Path, key: str | None = None) -> Result | None:
    """The study's last result, or the one with that key."""
    stored = _read(folder / "result.json")
    if key is not None and (not stored or stored["key"] != key):
        stored = _read(folder / "results" / f"{key}.json")
    if not stored:
        return None
    lasting = {name: value for name, value in stored.items() if name not in OF_THE_MOMENT}
    return Result.model_validate(lasting | {"workspace": str(folder.parents[2])})


def save_result(folder: Path, result: Result, key: str) -> None:
    """The result that it replaces is kept, for its own version."""
    path = folder / "result.json"
    if (before := last_key(folder)) not in (None, key):
        write_whole(folder / "results" / f"{before}.json", path.read_bytes())
    write_whole(path, json.dumps(result.model_dump(mode="json", exclude=OF_THE_MOMENT) | {"key": key}).encode())


def stored_spec(folder: Path, result: Result) -> dict[str, Any]:
    spec = json.loads((folder / "study.json").read_bytes())["spec"]
    return spec | {"split": spec.get("split", {}) | {"protocol": result.split.protocol}}  # format 1's default differs
