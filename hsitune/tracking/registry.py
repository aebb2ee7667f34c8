"""Registered versions, and which one is the champion."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from hsitune.errors import UserError, suggestion
from hsitune.pipeline.model import Model
from hsitune.report.terminal.summary import summary_lines
from hsitune.study.result import Promotion, Result
from hsitune.study.trials import describe
from hsitune.tracking.descriptions import describe_lines, provenance
from hsitune.tracking.pyfunc import FOLDER, save_pyfunc
from hsitune.tracking.runs import StudyRuns
from hsitune.tracking.server import connect, tracking_uri
from hsitune.training.metrics import SCORES
from hsitune.workspace import Workspace

ABOUT = "The winners of hsitune's searches under this name. Each turns a raw hyperspectral cube into a class map."


def register_winner(
    workspace: Workspace, runs: StudyRuns, model: Model, result: Result, key: str, basis: str
) -> Promotion:
    """Make the model a version, unless `key` already is one, and give it the alias that it has earned.

    `basis` names the data and validation pixels. Only scores on the same basis can be compared.
    """
    client, name = runs.client, result.name
    with FileLock(workspace.root / "registry.lock"):
        if _registered(client, name) is None:
            client.create_registered_model(name, description=ABOUT)
        found = client.search_model_versions(f"name = '{name}' and tags.`hsitune.key` = '{key}'")
        version = found[0] if found else _create_version(runs, model, result, key, basis)
        alias, reason = _verdict(client, version, result.objectives[0])
        _set_alias(client, name, alias, version.version)
    return Promotion(version=int(version.version), alias=alias, reason=reason)


def _create_version(runs: StudyRuns, model: Model, result: Result, key: str, basis: str) -> ModelVersion:
    with TemporaryDirectory() as scratch:
        runs.client.log_artifacts(runs.parent, str(save_pyfunc(model, Path(scratch))), f"models/{key}")
    tested = "before_final_fit_test" if result.refitted else "test"
    tags = {
        "hsitune.key": key,
        "hsitune.basis": basis,
        "hsitune.study": result.study,
        "final_fit": "all" if result.refitted else "train",
    }
    tags |= {f"validation_{name}": repr(result.best.validation[name]) for name in SCORES}
    tags |= {f"{tested}_{name}": repr(getattr(result.test, name)) for name in SCORES}
    tags |= {"overlap": repr(result.split.overlap), "position_only_oa": repr(result.split.position_only_oa)}
    tags |= {"setting": describe(result.best.params)[:500]} | provenance(runs.preview)
    channels = f"{model.sensor.bands} bands" + f", then {model.sensor.lidar} of LiDAR" * bool(model.sensor.lidar)
    usage = f"float32 rows × columns × {channels}. It gives rows × columns class ids, with 0 at no-data."
    description = describe_lines([*summary_lines(result), ("Input", usage)])
    source = f"{runs.client.get_run(runs.parent).info.artifact_uri}/models/{key}"
    return runs.client.create_model_version(result.name, source, runs.parent, tags, description=description)


def _verdict(client: MlflowClient, version: ModelVersion, objective: str) -> tuple[str, str]:
    holder = client.get_registered_model(version.name).aliases.get("champion")
    if holder is None:
        return "champion", "there was none before."
    if int(holder) == int(version.version):
        return "champion", "it already was."
    champion = client.get_model_version(version.name, holder)
    if champion.tags.get("hsitune.basis") != version.tags["hsitune.basis"]:
        return "challenger", f"the champion, version {holder}, was scored on other data or validation pixels."
    ours, theirs = (float(each.tags[f"validation_{objective}"]) for each in (version, champion))
    verb, alias = ("beats", "champion") if ours > theirs else ("does not beat", "challenger")
    return alias, f"its validation {objective} of {ours:.2%} {verb} version {holder}'s {theirs:.2%}."


def _set_alias(client: MlflowClient, name: str, alias: str, version: int | str) -> None:
    client.set_registered_model_alias(name, alias, str(version))
    if alias == "champion" and str(client.get_registered_model(name).aliases.get("challenger")) == str(version):
        client.delete_registered_model_alias(name, "challenger")


def _registered(client: MlflowClient, name: str) -> RegisteredModel | None:
    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        return None


def find_version(client: MlflowClient, reference: str) -> ModelVersion:
    """`models:/NAME@ALIAS`, `models:/NAME/VERSION`, or `NAME` for its champion."""
    name, _, wanted = (*re.split(r"([@/])", reference.removeprefix("models:/"), maxsplit=1), "@", "champion")[:3]
    if (model := _registered(client, name)) is None:
        known = [each.name for each in client.search_registered_models()]
        raise UserError(f"There is no registered model named {name}. {suggestion(name, known)}")
    versions = {str(each.version): each for each in client.search_model_versions(f"name = '{name}'")}
    if (number := str(model.aliases.get(wanted, wanted))) not in versions:
        known = [*model.aliases, *sorted(versions, key=int)]
        raise UserError(f"{name} has no version or alias {wanted}. Choose from: {', '.join(known)}.")
    return versions[number]


def list_versions(workspace: Workspace) -> list[dict[str, Any]]:
    """Every version that a search registered, by name and number."""
    client = connect(workspace)
    listed = client.search_model_versions("tags.`hsitune.key` LIKE '%'")
    aliases = {name: client.get_registered_model(name).aliases for name in {version.name for version in listed}}

    def scores(version: ModelVersion, *prefixes: str) -> dict[str, float]:
        keys = {f"{prefix}_{name}": name for prefix in prefixes for name in SCORES}
        return {name: float(version.tags[key]) for key, name in keys.items() if key in version.tags}

    return [
        {
            "name": version.name,
            "version": int(version.version),
            "model": f"models:/{version.name}/{version.version}",
            "aliases": [alias for alias, held in aliases[version.name].items() if int(held) == int(version.version)],
            "study": version.tags.get("hsitune.study"),
            "setting": version.tags.get("setting", ""),
            "final_fit": version.tags.get("final_fit"),
            "validation": scores(version, "validation"),
            "test": scores(version, "test", "before_final_fit_test"),
        }
        for version in sorted(listed, key=lambda version: (version.name, int(version.version)))
    ]


def promote(workspace: Workspace, name: str, version: int) -> None:
    client = connect(workspace)
    find_version(client, f"{name}/{version}")
    _set_alias(client, name, "champion", version)


def load(model: str, workspace: str | Path | None = None) -> Model:
    """A registered model: `models:/NAME@champion`, `models:/NAME/3`, or just `NAME` for its champion."""
    home = Workspace(workspace)
    version = find_version(connect(home), model)
    with TemporaryDirectory() as scratch:
        folder = download_artifacts(version.source, dst_path=scratch, tracking_uri=tracking_uri(home))
        loaded = Model.load(Path(folder) / "data" / FOLDER)
    loaded.origin = f"models:/{version.name}/{version.version}"
    return loaded
