import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import ray

import hsitune
from hsitune.cluster import overrides
from hsitune.cluster.embedded import embedded, session_folder
from hsitune.cluster.resources import Node

KILLED = """
import os
from hsitune.cluster.embedded import session_folder
with session_folder() as folder:
    print(folder, flush=True)
    os._exit(1)
"""


@pytest.fixture
def root(monkeypatch):
    with TemporaryDirectory(dir="/tmp") as folder:  # short, for Ray's sockets
        monkeypatch.setenv("RAY_TMPDIR", folder)
        yield Path(folder)


def test_a_dead_runs_folder_is_removed_and_no_other(root):
    others = [root / name for name in ("ray", "hsitune-notes")]
    for folder in others:
        folder.mkdir()
        (folder / "lock").touch()
    with session_folder() as live:
        with pytest.raises(ZeroDivisionError), session_folder() as failed:
            raise ZeroDivisionError
        assert failed.exists()
        dead = Path(subprocess.run([sys.executable, "-c", KILLED], capture_output=True, text=True).stdout.strip())
        assert set(root.iterdir()) == {*others, live, dead}
        with session_folder() as new:
            assert set(root.iterdir()) == {*others, live, new}
    assert set(root.iterdir()) == set(others)


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(ray, "__version__", "2.62.0"),
        lambda patch: patch.delattr("ray._private.node.Node.start_api_server"),
        lambda patch: patch.delattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER"),
    ],
)
def test_a_ray_that_does_not_fit_is_refused_before_it_starts(root, monkeypatch, change):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("it started"))
    change(monkeypatch)
    with (
        pytest.raises(hsitune.UserError, match="does not fit Ray") as refused,
        embedded(Node("", 1)),
    ):
        pass
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert str(refused.value).split("'")[-2] in project["dependencies"]


def test_a_tune_that_does_not_fit_is_refused(monkeypatch):
    monkeypatch.delattr("ray.tune.execution.tune_controller.TuneController._maybe_reuse_cached_actor")
    with pytest.raises(hsitune.UserError, match="does not fit Ray"), overrides.tuning():
        pass
