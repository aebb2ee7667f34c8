import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from hsitune.workspace import Workspace

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("HSITUNE_CACHE", str(tmp_path / "cache"))
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "HSITUNE_WORKSPACE", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's real files, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the real sample files in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def ray_session():
    """One embedded Ray, which every search in this process then uses."""
    from hsitune.cluster.connection import connected

    with connected(None) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Creating MLflow's tables takes seconds, so each workspace starts from a copy."""
    from hsitune.tracking.server import connect

    home = Workspace(tmp_path_factory.mktemp("template"))
    home.create()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        connect(home)
    return home.root


@pytest.fixture
def workspace(tmp_path, monkeypatch, empty_database):
    """A fresh workspace, which is also the default one."""
    root = shutil.copytree(empty_database, tmp_path / "workspace")
    monkeypatch.setenv("HSITUNE_WORKSPACE", str(root))
    return root


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command in this process. A search also needs `ray_session` and `workspace`."""
    from hsitune.cli.main import main

    def invoke(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["hsitune", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return invoke


@pytest.fixture
def save_spec(tmp_path):
    """Write a dict as a spec file; JSON is YAML."""

    def save(spec, name="spec.yaml"):
        (tmp_path / name).write_text(json.dumps(spec, indent=2))
        return tmp_path / name

    return save


@pytest.fixture
def no_ray(monkeypatch):
    """Searches run their trials in this process, one at a time. All else is as in a real run."""
    from tests.search.in_process import replace_ray

    replace_ray(monkeypatch)
