"""What the registry holds now. Numbers and aliases change under a study's feet, so it knows its models by key alone."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.artifacts import download_artifacts, list_artifacts
from mlflow.entities.model_registry import RegisteredModel

from hsitune.errors import UserError, suggestion
from hsitune.pipeline.model import Model
from hsitune.tracking.pyfunc import FOLDER
from hsitune.tracking.server import connect, if_there, pages, tracking_uri
from hsitune.tracking.shortcuts import database_state, remember
from hsitune.training.metrics import SCORES
from hsitune.workspace import Workspace

DETAILS = "written_by_hsitune"  # one tag holds those that would crowd the UI, which lists it last


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    aliases: list[str]
    tags: dict[str, str]  # with the details unpacked
    description: str
    run: str
    source: str

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"

    @property
    def key(self) -> str:
        """Empty unless a search registered it."""
        return self.tags.get("hsitune.key", "")

    @property
    def study(self) -> tuple[str, str]:
        """Its study's name and id. The model may have been renamed since."""
        return self.tags.get("hsitune.name", self.name), self.tags.get("hsitune.study", "")

    def scores(self, *prefixes: str) -> dict[str, float]:
        keys = {f"{prefix}_{name}": name for prefix in prefixes for name in SCORES}
        return {name: float(self.tags[key]) for key, name in keys.items() if key in self.tags}


class Registry:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.client = workspace, connect(workspace)

    def model(self, name: str) -> RegisteredModel | None:
        return if_there(self.client.get_registered_model, name)

    def versions(self, name: str) -> list[Version]:
        return self._search(f"name = {name!r}") if self.model(name) else []

    def searched(self) -> list[Version]:
        """Every version that a search registered, under any name."""
        return self._search("tags.`hsitune.key` LIKE '%'")

    def _search(self, query: str) -> list[Version]:
        found = list(pages(self.client.search_model_versions, query))
        aliases = {name: self.client.get_registered_model(name).aliases for name in {each.name for each in found}}
        versions = [
            Version(
                each.name,
                int(each.version),
                sorted(alias for alias, held in aliases[each.name].items() if int(held) == int(each.version)),
                json.loads(each.tags.get(DETAILS, "{}")) | each.tags,
                each.description or "",
                each.run_id or "",
                each.source,
            )
            for each in found
        ]
        return sorted(versions, key=lambda version: (version.name, version.number))

    def champion(self, name: str) -> Version | None:
        return next((version for version in self.versions(name) if "champion" in version.aliases), None)

    def holding(self, name: str, key: str) -> Version | None:
        """The newest version with that key whose files are still there."""
        return next((each for each in self.versions(name)[::-1] if each.key == key and self.has_files(each)), None)

    def find(self, reference: str) -> Version:
        """`models:/NAME@ALIAS`, `models:/NAME/VERSION`, or `NAME` for its champion."""
        name, _, wanted = (*re.split(r"([@/])", reference.removeprefix("models:/"), maxsplit=1), "@", "champion")[:3]
        if not (versions := self.versions(name)):
            if self.workspace.study_folders(name):
                raise UserError(f"The registry holds no model of the study {name}. Run its spec again to register one.")
            known = [each.name for each in pages(self.client.search_registered_models) if each.latest_versions]
            raise UserError(f"There is no registered model named {name}. {suggestion(name, known)}")
        for version in versions:
            if wanted in (*version.aliases, str(version.number)):
                return version
        known = [*(alias for each in versions for alias in each.aliases), *(str(each.number) for each in versions)]
        raise UserError(f"{name} has no version or alias {wanted}. Choose from: {', '.join(known)}.")

    def _own_files(self, version: Version) -> Path | None:
        """Found without the stored address, which a moved workspace cannot correct if it is read-only."""
        folder = self.workspace.artifacts / version.run / "artifacts" / "models" / version.key
        return folder if version.key and folder.is_dir() else None

    def leave_shortcuts(self, name: str) -> None:
        """For every way to call its versions that lie in the workspace."""
        if not (state := database_state(self.workspace)):
            return
        found: dict[str, tuple[str, Path]] = {}
        for version in self.versions(name):
            if folder := self._own_files(version):
                calls = [f"{name}/{version.number}", *(f"{name}@{alias}" for alias in version.aliases)]
                calls += [name] * ("champion" in version.aliases)
                calls += [f"models:/{call}" for call in calls]
                found |= dict.fromkeys(calls, (version.uri, folder / "data" / FOLDER))
        remember(self.workspace, state, found)

    def has_files(self, version: Version) -> bool:
        uri = tracking_uri(self.workspace)
        return bool(self._own_files(version) or if_there(list_artifacts, version.source, tracking_uri=uri))

    def require_files(self, version: Version) -> None:
        if not self.has_files(version):
            raise UserError(
                f"The files of {version.uri} are gone, as they are once `mlflow gc` has purged its run. "
                "Run its spec again, which registers the model anew with no new search."
            )

    def load(self, version: Version) -> Model:
        self.require_files(version)
        with TemporaryDirectory() as scratch:
            folder = self._own_files(version) or Path(
                download_artifacts(version.source, dst_path=scratch, tracking_uri=tracking_uri(self.workspace))
            )
            if not (files := folder / "data" / FOLDER).is_dir():
                raise UserError(f"{version.uri} is not a model of hsitune's. Name another version.")
            model = Model.load(files)
        model.origin = version.uri
        return model


def load(model: str, workspace: str | Path | None = None) -> Model:
    """A registered model: `models:/NAME@champion`, `models:/NAME/3`, or just `NAME` for its champion."""
    registry = Registry(Workspace(workspace))
    version = registry.find(model)
    registry.leave_shortcuts(version.name)
    return registry.load(version)
