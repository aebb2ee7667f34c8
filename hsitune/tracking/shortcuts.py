"""Where the registry last said that a model's files are, so that mapping need not wait seconds to import MLflow.

An answer stands only while MLflow's database is untouched.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from hsitune.files import write_whole
from hsitune.tracking.server import named_uris
from hsitune.workspace import Workspace

FILE = "shortcuts.json"
HEADER = 100  # bytes of a SQLite file, among which it counts its changes


def database_state(workspace: Workspace) -> str | None:
    """None if a change could go unseen: on a server, or in a write-ahead log."""
    if named_uris() or not workspace.database.is_file() or Path(f"{workspace.database}-wal").exists():
        return None
    with workspace.database.open("rb") as file:
        place = f"{workspace.root} {workspace.database.stat().st_mtime_ns}"  # once moved, its addresses need mending
        return hashlib.sha256(os.fsencode(place) + file.read(HEADER)).hexdigest()


def _answers(workspace: Workspace, state: str | None) -> dict[str, list[str]]:
    with suppress(OSError, ValueError):
        return json.loads((workspace.root / FILE).read_bytes()).get(state, {})
    return {}


def recall(workspace: Workspace, reference: str) -> tuple[str, Path] | None:
    """The version's URI, and the folder of its files."""
    if not (answer := _answers(workspace, database_state(workspace)).get(reference)):
        return None
    return (answer[0], folder) if (folder := workspace.root / answer[1]).is_dir() else None


def remember(workspace: Workspace, state: str | None, found: dict[str, tuple[str, Path]]) -> None:
    """`state` is the database's from before it was asked."""
    if state:
        new = {name: [uri, folder.relative_to(workspace.root).as_posix()] for name, (uri, folder) in found.items()}
        with suppress(OSError):  # a read-only workspace works without
            write_whole(workspace.root / FILE, json.dumps({state: _answers(workspace, state) | new}).encode())
