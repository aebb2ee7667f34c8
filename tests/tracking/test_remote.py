"""A real MLflow server on a real PostgreSQL, with proxied artifacts."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import hsitune
from hsitune.tracking import tracker
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace
from tests.cluster import kills
from tests.cluster.probing import wait_for
from tests.scenes import write_scene
from tests.servers import answers, free_port, serving


@pytest.fixture
def postgres():
    """The URI of an empty database, which listens on a socket file alone."""
    pytest.importorskip("psycopg2")
    if not (installed := sorted(Path("/usr/lib/postgresql").glob("*/bin"))):
        pytest.skip("needs Debian's postgresql")
    with TemporaryDirectory(dir="/tmp") as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses root
            shutil.chown(folder, "postgres")
            options |= {"user": "postgres", "group": "postgres"}
        programs = installed[-1]
        subprocess.run([programs / "initdb", "-D", "data", "-U", "mlflow", "-A", "trust", "-N"], check=True, **options)
        with subprocess.Popen([programs / "postgres", "-D", "data", "-k", folder, "-h", "", "-F"], **options) as server:
            try:
                wait_for(
                    lambda: not subprocess.run([programs / "pg_isready", "-h", folder], **options).returncode, server
                )
                yield f"postgresql+psycopg2://mlflow@/postgres?host={folder}"
            finally:
                server.terminate()


def test_a_search_outlasts_its_server(tmp_path, postgres, ray_session, cli, save_spec, monkeypatch):
    port, home = free_port(), tmp_path / "workspace"
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", postgres, "--workers", "1"]
    command += ["--artifacts-destination", tmp_path / "served", "--host", "127.0.0.1", "--port", str(port)]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://someone:secret@127.0.0.1:{port}")
    spec = write_scene(tmp_path, {"model": {"knn": {"k": {"low": 1, "high": 15}}}}, {"trials": 10})
    arguments = "run", save_spec(spec), "--workspace", home, "--json"

    def logged():
        client = connect(Workspace(home))
        experiment = client.get_experiment_by_name("field")
        return client.search_runs([experiment.experiment_id], "metrics.validation_oa > 0") if experiment else []

    with ExitStack() as up:

        def start():
            server = up.enter_context(serving(command, env=environment, cwd=tmp_path))
            wait_for(lambda: answers(port), server)

        def stop_the_server(display, trial):
            if trial.number == 3:
                wait_for(logged)
                up.close()

        start()
        with monkeypatch.context() as patch:
            patch.setattr("hsitune.report.terminal.progress.Display.trial_ended", stop_the_server)
            patch.setattr(tracker, "PATIENCE", 0)
            down = cli(*arguments)
        assert (down.code, len(kills.ended(tmp_path))) == (2, 10)
        assert f"error: MLflow at http://127.0.0.1:{port} is not answering." in down.err
        assert "secret" not in down.err

        def start_when_awaited(display, message):
            if "Waiting up to" in message:
                start()

        monkeypatch.setattr("hsitune.report.terminal.progress.Display.say", start_when_awaited)
        monkeypatch.setattr(tracker, "PATIENCE", 3600)
        assert cli(*arguments).json["model"] == "models:/field/1"
        kills.audit(tmp_path, "field", 10)
        mapped = hsitune.load("field", home).predict(np.load(tmp_path / "cube.npy"))
        assert (mapped == np.load(tmp_path / "labels.npy")).mean() > 0.9
    assert list((tmp_path / "served").rglob("model.json"))
    assert not (home / "mlflow.db").exists()
