"""What a default run does to the network, and to a UI that is open beside it."""

import json
import re
import shutil
import subprocess
import sys
from ipaddress import ip_address
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import hsitune
from tests.cluster.probing import wait_for, without_test_marks
from tests.scenes import write_scene
from tests.servers import answers, free_port, serving


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_default_run_touches_only_loopback_and_prints_only_its_own_lines(tmp_path, save_spec):
    spec = save_spec(write_scene(tmp_path))
    trace = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg,listen"]
    command = [*trace, "-s", "0", "-yy", sys.executable, "-P", "-m", "hsitune", "run", spec]
    (tmp_path / "statistics.py").write_text("raise SystemExit('a script of the user, which no worker may import')")
    (scratch := tmp_path / "a temporary folder too long for a socket, süd").mkdir()
    environment = without_test_marks() | {"HOME": str(tmp_path), "TMPDIR": str(scratch)}
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    ours = "trial ", "Refitting", "Every", "Waiting"
    assert [line for line in ran.stderr.splitlines() if not line.startswith(ours)] == []

    def outside(line):
        found = map(ip_address, re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', line))
        return any(not (getattr(each, "ipv4_mapped", None) or each).is_loopback for each in found)

    calls = (tmp_path / "trace").read_text().splitlines()
    assert [line for line in calls if outside(line)] == []
    assert not [line for line in calls if "htons(53)" in line]  # a resolver on loopback would pass the question on
    listeners = [line for line in calls if re.search(r"listen\(\d+<TCP", line)]
    assert listeners
    assert all("127.0.0.1" in line or "[::1]" in line for line in listeners)
    assert outside('connect(3, {sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr("192.0.2.1")}')


def test_the_ui_shows_trials_while_the_search_runs(tmp_path, ray_session, workspace, monkeypatch):
    port, shown = free_port(), []

    def runs():
        request = Request(
            f"http://127.0.0.1:{port}/ajax-api/2.0/mlflow/runs/search",
            json.dumps({"experiment_ids": ["1"], "filter": "metrics.validation_oa > 0"}).encode(),
            {"Content-Type": "application/json"},
        )
        with build_opener(ProxyHandler({})).open(request) as answer:
            return json.load(answer).get("runs", [])

    def look(display, trial):
        if trial.number == 5:  # the search stands still here, so only the tracker's thread can have logged it
            wait_for(lambda: any(run["info"]["run_name"].startswith("5:") for run in runs()))
        shown.append(len(runs()))

    monkeypatch.setattr("hsitune.report.terminal.progress.Display.trial_ended", look)
    with serving([sys.executable, "-m", "hsitune", "ui", "--port", str(port)]) as ui:
        wait_for(lambda: answers(port), ui)
        result = hsitune.run(write_scene(tmp_path, {"model": {"knn": {"k": {"low": 1, "high": 15}}}}, {"trials": 12}))
        assert result.trials.complete == len(runs()) == len(shown) == 12
        assert 0 < shown[-1] <= 12
