"""The experiment that holds a study's runs. The user may have renamed or deleted it."""

from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType

from hsitune.tracking.server import outside_uri, pages
from hsitune.workspace import Workspace, created

KIND = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens on its pages for language models


def study_runs(client: MlflowClient, folder: Path, role: str | None = None) -> list[Run]:
    """A study's runs, deleted ones too, in experiments that are not deleted."""
    name = folder.parent.name
    queries = f"name = '{name}'", f"tags.`hsitune.name` = '{name}'"
    experiments = {each.experiment_id for query in queries for each in client.search_experiments(filter_string=query)}
    query = f"tags.`hsitune.study` = '{folder.name}'" + f" and tags.`hsitune.role` = '{role}'" * bool(role)
    found = pages(client.search_runs, sorted(experiments), query, ViewType.ALL) if experiments else ()
    began = created(folder)  # a deleted study leaves runs with the id that it gets again
    return [run for run in found if run.data.tags.get("hsitune.created", "") == began]


def open_experiment(client: MlflowClient, workspace: Workspace, name: str) -> tuple[str, str]:
    """Its id, and what to tell the user."""
    experiment, news = client.get_experiment_by_name(name), ""
    if experiment and experiment.lifecycle_stage == "active":
        return experiment.experiment_id, news
    if experiment:  # a deleted experiment keeps its name, and only a restored one can be renamed
        aside = f"{name} (deleted, {experiment.experiment_id})"
        client.restore_experiment(experiment.experiment_id)
        try:
            client.rename_experiment(experiment.experiment_id, aside)
        finally:
            client.delete_experiment(experiment.experiment_id)
        news = f'The experiment {name} was deleted in MLflow. It and its runs stay deleted, as "{aside}", and a new '
        news += "one takes its name."
    location = None if outside_uri() else workspace.artifacts.as_uri()
    return client.create_experiment(name, location, KIND | {"hsitune.name": name}), news
