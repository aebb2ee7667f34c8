"""MLflow stores where each artifact lies as an absolute address, which a moved or copied workspace must correct."""

import sqlite3
from contextlib import closing

from hsitune.workspace import Workspace

ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def artifact_root(workspace: Workspace) -> str:
    return (workspace.root / "artifacts").as_uri()


def follow_move(workspace: Workspace) -> None:
    """Point the workspace's database at its own artifacts. It writes only if they were elsewhere."""
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    _artifact_repos_cache.clear()  # it goes by run id, which a copy shares with its original
    here = artifact_root(workspace)
    with closing(sqlite3.connect(workspace.root / "mlflow.db", timeout=60)) as database, database:
        known = database.execute("SELECT name, artifact_location FROM experiments").fetchall()
        # Other experiments in the database are the user's own, and their artifacts may well be elsewhere.
        before = {
            place
            for name, place in known
            if place.startswith("file:")
            and place.endswith("/artifacts")
            and (workspace.root / "studies" / name).exists()
        }
        for old in before - {here}:
            for table, column in ADDRESSES:
                database.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"here": here, "old": old},
                )
