"""A model by whatever the user calls it. MLflow is imported only if its registry has to be asked."""

from dataclasses import replace
from pathlib import Path

from hsitune.files import user_path
from hsitune.pipeline.archive import SUFFIX
from hsitune.pipeline.model import Model
from hsitune.tracking.shortcuts import recall
from hsitune.workspace import Workspace


def model_file(model: str | Path) -> Path | None:
    """None for a registered name. A bare word is one even beside a file of that name, such as an ENVI cube."""
    path = user_path(model)
    named = path.suffix.lower() == SUFFIX or (path.is_file() and (bool(path.suffix) or path.name != model))
    return path if isinstance(model, Path) or (named and not model.startswith("models:/")) else None


def load(model: str | Path, workspace: str | Path | None = None, *, trust: bool = False) -> Model:
    """An exported file, `models:/NAME@champion`, `models:/NAME/3`, or just `NAME` for its champion.

    A file's plug-in code runs only with `trust`.
    """
    if path := model_file(model):
        return Model.from_archive(path, trust)
    if known := recall(Workspace(workspace), str(model)):
        return replace(Model.load(known[1]), origin=known[0])
    from hsitune.tracking import registry

    return registry.load(str(model), workspace)
