"""A workspace that has moved between awkward paths, in MLflow's UI and behind its model server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import psutil
import pytest

import hsitune
from hsitune.offline import SWITCHES
from hsitune.tracking.server import tracking_uri
from hsitune.workspace import Workspace
from tests.cluster.probing import wait_for
from tests.lidar_scenes import generate_with_lidar
from tests.servers import answers, free_port, serving


@pytest.fixture(scope="module")
def moved(tmp_path_factory, ray_session, empty_database):
    """The scene's folder, the workspace, and the result."""
    folder = tmp_path_factory.mktemp("serving")
    for name, array in zip(("cube", "lidar", "labels"), generate_with_lidar(), strict=True):
        np.save(folder / f"{name}.npy", array)
    spec = {
        "name": "my field",
        "data": {name: folder / f"{name}.npy" for name in ("cube", "lidar", "labels")},
        "split": {"protocol": "per_class", "train": 20},
        "space": {"reduce": {"pca": {"n_bands": 2}}, "model": {"random_forest": {"vote": [0, 1]}}},
        "search": {"trials": 2},
    }
    first = shutil.copytree(empty_database, folder / "süd 50%41 #1?")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        result = hsitune.run(spec, first)
        assert hsitune.load("my field", first).sensor.lidar == 1
    return folder, first.rename(folder / "nörd 100% #2?x=1"), result


def fetch(port, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = Request(f"http://127.0.0.1:{port}/{path}", data, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=600) as response:
        return response.read()


def test_a_served_champion_gives_the_map_that_predict_gives(moved, cli, tmp_path, monkeypatch):
    import mlflow.pyfunc

    folder, home, _ = moved
    cube, lidar = folder / "cube.npy", folder / "lidar.npy"
    outcome = cli("predict", "my field", cube, "--lidar", lidar, "-o", tmp_path / "map.npy", "--workspace", home)
    assert outcome.code == 0, outcome.err
    expected, raw = np.load(tmp_path / "map.npy"), np.concatenate([np.load(cube), np.load(lidar)], axis=-1)
    assert (expected == np.load(folder / "labels.npy")).mean() > 0.9

    settings = {"MLFLOW_TRACKING_URI": tracking_uri(Workspace(home)), "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false"}
    settings["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # it starts uvicorn by name
    for name, value in (SWITCHES | settings).items():
        monkeypatch.setenv(name, value)
    loaded = mlflow.pyfunc.load_model("models:/my field@champion")
    assert np.array_equal(loaded.predict(raw), expected)
    assert loaded.metadata.signature.inputs.inputs[0].shape == (-1, -1, 13)
    (requirements,) = home.rglob("requirements.txt")
    assert "hsitune" not in requirements.read_text()

    port = free_port()
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", "models:/my field@champion"]
    with serving([*command, "--env-manager", "local", "--port", str(port)], cwd=tmp_path) as server:
        wait_for(lambda: answers(port), server)
        assert json.loads(fetch(port, "invocations", {"inputs": raw.tolist()}))["predictions"] == expected.tolist()


def test_the_ui_shows_every_trial_and_the_champion(moved, tmp_path):
    _, home, result = moved
    port, copy = free_port(), shutil.copytree(home, tmp_path / "copy #3 %41")
    command = [sys.executable, "-m", "hsitune", "ui", "--port", str(port), "--workspace", copy]
    with serving(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        address = next(word for line in server.stderr for word in line.split() if word.startswith("http://127"))
        wait_for(lambda: answers(port), server)
        assert b"<title>MLflow" in fetch(port, "")
        search = {"experiment_ids": [address.split("/")[-2]]}
        runs = json.loads(fetch(port, "ajax-api/2.0/mlflow/runs/search", search))["runs"]
        assert len(runs) == len(result.history) + 1
        assert all(run["info"]["artifact_uri"].startswith(copy.as_uri()) for run in runs)
        path = "ajax-api/2.0/mlflow/registered-models/alias?name=my+field&alias=champion"
        parent = json.loads(fetch(port, path))["model_version"]["run_id"]
        assert b"Test OA" in fetch(port, f"get-artifact?run_uuid={parent}&path=report.html")

        process = psutil.Process(server.pid)
        assert {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"} == {"127.0.0.1"}
        assert process.children() == []
        server.terminate()
        server.wait(600)
    assert sorted(path.name for path in tmp_path.iterdir()) == [copy.name]
