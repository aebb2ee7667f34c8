"""Finding a study and its result in a workspace."""

import json
from pathlib import Path

from hsitune.errors import UserError, suggestion
from hsitune.study.result import FORMAT, Result
from hsitune.workspace import Workspace, check_format


def find_study(workspace: Workspace, name: str, study: str | None = None) -> Path:
    """The folder of the study with that id, or of the one last worked on under the name."""
    every = workspace.study_folders()
    if not every:
        raise UserError(f"There is no study in {workspace.root}. Run a search first, or name another --workspace.")
    if not (folders := [folder for folder in every if folder.parent.name == name]):
        raise UserError(f"There is no study named {name}. {suggestion(name, {folder.parent.name for folder in every})}")
    if not (chosen := [folder for folder in folders if study in (None, folder.name)]):
        raise UserError(f"{name} has no study {study}. {suggestion(study, [folder.name for folder in folders])}")
    return chosen[-1]


def read_result(folder: Path) -> Result | None:
    """None until the study has finished once."""
    if not (path := folder / "result.json").exists():
        return None
    stored = json.loads(path.read_bytes())
    check_format(stored.get("format"), FORMAT, f"The result in {folder}")
    return Result.model_validate(stored | {"workspace": str(folder.parents[2])})
