"""From what a user typed to a version, its study and its result, as they stand now."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hsitune.errors import UserError
from hsitune.study.result import Promotion, Result
from hsitune.study.stored import find_studies, last_key, read_result
from hsitune.tracking.registry import Registry, Version
from hsitune.workspace import Workspace


@dataclass(frozen=True)
class Traced:
    version: Version
    folder: Path
    result: Result


@dataclass(frozen=True)
class Subject:
    """What a report or a table is of."""

    folder: Path
    result: Result | None  # None until the study has finished once
    version: Version | None = None
    note: str = ""  # on a study that the user may have meant instead

    @property
    def title(self) -> str:
        study = f"study {self.folder.name}"
        return f"{self.version.uri}, {study}" if self.version else f"{study}, which has no registered version"


def trace(workspace: Workspace, reference: str) -> Traced:
    """The study behind `models:/NAME@ALIAS`, `models:/NAME/VERSION`, or `NAME` for its champion."""
    registry = Registry(workspace)
    version = registry.find(reference)
    if not (result := _result(registry, version, folder := _folder(workspace, version))):
        raise UserError(f"The study of {version.uri} has not finished. Run its spec again to finish it.")
    return Traced(version, folder, result)


def find_subject(workspace: Workspace, reference: str, study: str | None = None) -> Subject:
    """As `trace`. But with a study's id, or for a name with no champion, it is that study's last result."""
    is_name = not re.match(r"models:/|.*@|.*/\d+$", reference)
    if study and not is_name:
        raise UserError(f"{reference} already names its study. Leave out --study, or give the name alone.")
    registry = Registry(workspace)
    if version := None if study else registry.champion(reference) if is_name else registry.find(reference):
        folder = _folder(workspace, version)
        last = workspace.study_folders(folder.parent.name)[-1]
        note = f"The champion is not from the study last worked on. For that one, add --study {last.name}."
        return Subject(folder, _result(registry, version, folder), version, note * (is_name and last != folder))
    folder = find_studies(workspace, reference, study)[-1]
    if (key := last_key(folder)) and (version := registry.holding(reference, key)):
        return Subject(folder, _result(registry, version, folder), version)
    return Subject(folder, read_result(folder))


def _folder(workspace: Workspace, version: Version) -> Path:
    if (folder := workspace.study_folder(*version.study)) not in workspace.study_folders():
        raise UserError(f"The study behind {version.uri} is not in {workspace.root}. Name another --workspace.")
    return folder


def _result(registry: Registry, version: Version, folder: Path) -> Result | None:
    if not last_key(folder):
        return None
    if not (result := read_result(folder, version.key)):
        raise UserError(
            f"The study of {version.uri} has kept only a later result. For that, use --study {folder.name}."
        )
    champion = registry.champion(version.name)
    alias = next((alias for alias in ("champion", "challenger") if alias in version.aliases), "")
    reason = f"version {champion.number} is the champion." if champion and alias != "champion" else ""
    result.model, result.promotion = version.uri, Promotion(version=version.number, alias=alias, reason=reason)
    return result


def list_versions(workspace: Workspace) -> list[dict[str, Any]]:
    """Every version that a search registered, by name and number."""
    registry = Registry(workspace)
    return [
        {
            "name": version.name,
            "version": version.number,
            "model": version.uri,
            "aliases": version.aliases,
            "study": version.study[1],
            "key": version.key,
            "setting": _setting(workspace, version),
            "final_fit": version.tags.get("final_fit"),
            "has_files": registry.has_files(version),
            "validation": version.scores("validation"),
            "test": version.scores("test", "before_final_fit_test"),
        }
        for version in registry.searched()
    ]


def _setting(workspace: Workspace, version: Version) -> str:
    """Release 0.1.0 tagged a blend with its leader alone."""
    setting = version.tags.get("setting", "")
    result = None if "hsitune.fit" in version.tags else read_result(workspace.study_folder(*version.study), version.key)
    members = len(result.best.members) if result else 1
    return f"blend of {members}, led by {setting}" if members > 1 else setting


def registered_as(versions: list[dict[str, Any]], folder: Path) -> str | None:
    """Of those that are listed, the version of a study's last result."""
    wanted = folder.parent.name, last_key(folder), True
    return next((row["model"] for row in versions[::-1] if (row["name"], row["key"], row["has_files"]) == wanted), None)
