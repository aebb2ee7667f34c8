"""The folder that holds studies, the MLflow database and registered models."""

import json
import os
from pathlib import Path

from hsitune.errors import UserError
from hsitune.files import user_path, write_whole

FORMAT = 1


def check_format(found: object, known: int, what: str) -> None:
    if not isinstance(found, int) or found > known:
        raise UserError(f"{what} has format {found}, and this hsitune reads up to format {known}. Upgrade hsitune.")


def created(study: Path) -> str:
    """When a study began, which tells it from a deleted one with the same id. Empty in release 0.1.0's."""
    return json.loads(path.read_bytes()).get("created", "") if (path := study / "study.json").exists() else ""


class Workspace:
    """Naming a workspace writes nothing; `create` does."""

    def __init__(self, root: str | Path | None = None) -> None:
        self.root = user_path(root or os.environ.get("HSITUNE_WORKSPACE") or "hsitune-runs").resolve()
        self.database, self.artifacts = self.root / "mlflow.db", self.root / "artifacts"
        self._stamp = self.root / "workspace.json"
        if self._stamp.exists():
            check_format(json.loads(self._stamp.read_bytes()).get("format"), FORMAT, f"The workspace {self.root}")

    @property
    def exists(self) -> bool:
        return self._stamp.exists()

    @property
    def writable(self) -> bool:
        return all(os.access(path, os.W_OK) for path in (self.root, self.database) if path.exists())

    def require(self) -> None:
        if not self.exists:
            raise UserError(f"There is no workspace at {self.root}. Run a search first, or name one with --workspace.")

    def require_writable(self) -> None:
        if not self.writable:
            raise UserError(f"The workspace {self.root} is read-only. Copy it, and name the copy with --workspace.")

    def create(self) -> None:
        if self.exists:
            self.require_writable()
            return
        try:
            write_whole(self._stamp, json.dumps({"format": FORMAT}).encode())
        except OSError as error:
            raise UserError(
                f"Cannot write the workspace {self.root}: {error.strerror}. Name another folder with --workspace."
            ) from error

    def study_folder(self, name: str, identity: str) -> Path:
        return self.root / "studies" / name / identity

    def study_folders(self, name: str | None = None) -> list[Path]:
        """The studies under a name, or all of them, the one last worked on at the end."""
        journals = [path for path in self.root.glob("studies/*/*/study.journal") if name in (None, path.parts[-3])]
        return [journal.parent for journal in sorted(journals, key=lambda journal: journal.stat().st_mtime)]

    def count_test(self, test_set: str, model: str) -> int:
        """Note that `model` was scored on a test set, and return how many models have been."""
        folder = self.root / "test-sets" / test_set
        write_whole(folder / model, b"")
        return len(list(folder.glob("[!.]*")))
