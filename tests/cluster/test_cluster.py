"""`--address`, on a real Ray of several nodes."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

import hsitune
from hsitune.cluster.joining import joined
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace
from tests.cluster import kills
from tests.cluster.probing import Probing, wait_for

PACKAGE = Path(hsitune.__file__).parent
JOIN = """
import sys
from hsitune import UserError
from hsitune.cluster.joining import joined
try:
    joined(sys.argv[1]).__enter__()
except UserError as error:
    print(error)
"""


@pytest.fixture
def cluster(monkeypatch):
    """The head's address, and a function that sends a command to `nodes.py`."""
    with TemporaryDirectory(dir="/tmp") as home:  # short, for Ray's sockets
        Path(home, "token").write_text(secrets.token_hex(32))
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        for name, value in {
            "RAY_TMPDIR": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": f"{home}/token",
        }.items():
            monkeypatch.setenv(name, value)
        command = [sys.executable, "-P", Path(__file__).with_name("nodes.py")]
        environment = os.environ | {"HOME": home, "RAY_worker_niceness": "0", "RAY_enable_worker_prestart": "0"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=environment, cwd=home, **pipes) as nodes:

            def ask(*words):
                print(json.dumps(words), file=nodes.stdin, flush=True)
                return json.loads(nodes.stdout.readline())

            yield json.loads(nodes.stdout.readline()), ask


def refusal(address, **settings):
    command = [sys.executable, "-c", JOIN, address]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True).stdout


def test_a_search_follows_nodes_that_come_and_go(tmp_path, cluster, empty_database):
    address, ask = cluster
    probing = Probing(tmp_path, {"probe": [0, 1, 2], "probe_net": [3, 4, 5]}, trials=6)
    shutil.copytree(empty_database, probing.workspace)
    can_hide = shutil.which("unshare") and not subprocess.run(["unshare", "--mount", "true"]).returncode
    hidden = [str(probing.driver), str(PACKAGE)] if can_hide else []
    with_gpu = ask("add", 2, 1, hidden)

    probing.hold("epoch-3")
    with probing.running("--address", address, "--json") as driver:
        wait_for(lambda: len(probing.notes(epoch=3)) == 2, driver)
        sharers = probing.notes(epoch=3)
        assert [(note["node"], note["gpu"], len(note["cards"])) for note in sharers] == [(with_gpu, 0.25, 1)] * 2

        plain = ask("add", 1, 0, hidden)
        (cut_short,) = wait_for(lambda: probing.notes(epoch=3, node=plain), driver)
        assert (cut_short["model"], cut_short["gpu"]) == ("probe", 0)
        ask("kill", plain)
        probing.let_go()
        result = json.loads(driver.communicate()[0])

    progress = probing.said.partition("Refitting")[0].splitlines()
    assert all(line.startswith(("trial ", "Waiting")) for line in progress)
    assert (result["trials"]["failed"], sum(result["trials"].values())) == (0, 6)
    kills.audit(probing.driver, "field", 6)
    moved = probing.notes(what="epoch", level=cut_short["level"])
    assert [(note["epoch"], note["node"]) for note in moved[2:]] == [(3, plain), (3, with_gpu), (4, with_gpu)]
    assert {note["gpu"] for note in probing.notes(model="probe_net")} == {0.25}
    assert {note["node"] for what in ("refit", "map") for note in probing.notes(what=what)} == {with_gpu}
    assert not any(Path(note["package"]).is_relative_to(PACKAGE) for note in probing.notes())
    assert not any(note["sees_scene"] for note in probing.notes() if can_hide)
    client = connect(Workspace(probing.workspace))
    runs = client.search_runs([client.get_experiment_by_name("field").experiment_id])
    assert {run.data.tags.get("hsitune.node") for run in runs} - {plain} == {None, with_gpu}

    words = ["predict", "field", "cube.npy", "-o", "map.npy", "--workspace", "workspace", "--address", address]
    subprocess.run([sys.executable, "-m", "hsitune", *words], cwd=probing.driver, check=True)
    assert [note["node"] for note in probing.notes(what="map")] == [with_gpu] * 2
    here = hsitune.load("field", probing.workspace).predict(np.load(probing.driver / "cube.npy"))
    assert np.array_equal(np.load(probing.driver / "map.npy"), here)

    (tmp_path / "wrong").write_text("0" * 64)
    assert "wants a token" in refusal(address, RAY_AUTH_TOKEN_PATH=str(tmp_path / "wrong"))
    ask("claim_version", "2.1.0")
    assert "The cluster runs Ray 2.1.0" in refusal(address)


def test_an_address_that_is_no_head_is_refused_at_once():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        port = unheard.getsockname()[1]
        messages = {
            f"127.0.0.1:{port}": "Cannot reach a Ray head",
            f"ray://127.0.0.1:{port}": "ray job submit",
            "127.0.0.1:port": "is not an address",
        }
        for address, message in messages.items():
            with pytest.raises(hsitune.UserError, match=message), joined(address):
                pass
