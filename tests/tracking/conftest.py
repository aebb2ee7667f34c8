import os
import shutil
import sys

import pytest

from hsitune.offline import SWITCHES
from tests.cluster.probing import wait_for
from tests.servers import answers, free_port, serving
from tests.tracking.field import Field


@pytest.fixture
def field(tmp_path, workspace, no_ray, cli, monkeypatch):
    def no_embedding(*_):
        raise RuntimeError("it takes a second")

    monkeypatch.setattr("hsitune.report.html.embedding.embed", no_embedding)
    return Field(tmp_path, cli)


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory, empty_database):
    """The addresses of a real server with proxied artifacts, and of its database."""
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    store = f"sqlite:///{shutil.copy(empty_database / 'mlflow.db', folder)}"
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store, "--workers", "1"]
    command += ["--artifacts-destination", folder / "served", "--host", "127.0.0.1", "--port", str(port)]
    with serving(
        command, env=os.environ | SWITCHES | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, cwd=folder
    ) as up:
        wait_for(lambda: answers(port), up)
        yield f"http://127.0.0.1:{port}", store


@pytest.fixture
def remote(field, mlflow_server, monkeypatch):
    """The field's user works on the server, which is emptied afterwards."""
    address, field.store = mlflow_server
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    yield field
    client = field.client
    for model in client.search_registered_models():
        client.delete_registered_model(model.name)
    for experiment in client.search_experiments(filter_string="name != 'Default'"):
        client.delete_experiment(experiment.experiment_id)
    field.purge()


@pytest.fixture(params=["field", "remote"])
def anywhere(request):
    return request.getfixturevalue(request.param)
