"""Removing studies, with their versions and runs."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Run

from hsitune.study.stored import holding_study, stored_keys
from hsitune.tracking.experiments import study_runs
from hsitune.tracking.registry import Registry, Version
from hsitune.tracking.runs import is_active


@dataclass(frozen=True)
class Deletion:
    registry: Registry
    folders: list[Path]
    versions: list[Version]
    kept: list[Version]  # of those studies, but which the user has copied or renamed
    runs: list[Run]
    files: list[Path]  # the folders of artifacts that lie in the workspace

    @classmethod
    def of(cls, registry: Registry, folders: list[Path]) -> "Deletion":
        """Studies of one name. Nothing is deleted yet."""
        name, every = folders[0].parent.name, registry.searched()
        runs = [run for folder in folders for run in study_runs(registry.client, folder)]
        ids = {run.info.run_id for run in runs}
        keys = {key for folder in folders for key in stored_keys(folder)}
        ours = [each for each in every if each.run in ids or (each.study[0] == name and each.key in keys)]
        versions, kept = [each for each in ours if each.name == name], [each for each in ours if each.name != name]
        ids = (ids | {each.run for each in versions}) - {each.run for each in kept}
        files = [path for path in registry.workspace.artifacts.glob("*") if path.name in ids]
        return cls(registry, folders, versions, kept, [run for run in runs if run.info.run_id in ids], files)

    @property
    def size(self) -> int:
        """The bytes that it frees."""
        paths = (path for folder in (*self.folders, *self.files) for path in folder.rglob("*"))
        return sum(path.stat().st_size for path in paths if path.is_file())

    def carry_out(self) -> None:
        """The studies go last, so that the same command finishes what a crash left."""
        client = self.registry.client
        with ExitStack() as locks:
            for folder in self.folders:
                locks.enter_context(holding_study(folder))
            for version in self.versions:  # their model stays, so that no number is given out twice
                client.delete_model_version(version.name, str(version.number))
            for run in filter(is_active, self.runs):
                client.delete_run(run.info.run_id)
            for path in self.files:
                shutil.rmtree(path)
        with TemporaryDirectory(dir=self.registry.workspace.root) as trash:
            for folder in self.folders:
                folder.rename(Path(trash, folder.name))
