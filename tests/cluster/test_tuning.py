import signal
import subprocess
import sys

from ray import tune

import hsitune
from hsitune.cli.run import _stoppable
from hsitune.cluster.resources import RETRIES, Node
from hsitune.cluster.worker import OUT_OF_TIME, Report
from hsitune.pipeline.validation import Progress
from tests.cluster.dispatching import dispatcher_on
from tests.cluster.probing import Probing


def test_each_attempt_is_a_tune_trial_and_a_cuda_error_ends_its_worker(tmp_path, ray_session, workspace, monkeypatch):
    probing = Probing(tmp_path, {"probe": range(3)}, trials=3, resources={"cpu": ray_session.cpus})
    (probing.desk / "spoil-1").touch()
    fit, grids = tune.Tuner.fit, []
    monkeypatch.setattr(tune.Tuner, "fit", lambda tuner: grids.append(fit(tuner)))
    history = hsitune.run(probing.spec).history
    assert [(trial.state, trial.device) for trial in history] == [
        (state, "cpu") for state in ("complete", "failed", "complete")
    ]
    assert len(grids[0]) == 4  # the last trial met the spoiled worker first
    first, second, third = (probing.notes(what="epoch", level=level)[0]["pid"] for level in range(3))
    assert first == second != third
    assert not list(workspace.glob("studies/*/*/tune"))


def test_tune_lets_go_of_a_stuck_trial_and_of_a_spent_space(tmp_path, ray_session, workspace):
    probing = Probing(tmp_path, {"probe": range(2)}, trials=2, time="3s", resources={"cpu": ray_session.cpus})
    probing.hold("epoch-2-1")
    assert [(trial.state, trial.reason) for trial in hsitune.run(probing.spec).history][1] == ("pruned", OUT_OF_TIME)
    assert len(hsitune.run(probing.spec, overrides=["search.trials=3", "search.time=1h"]).history) == 2


def test_run_needs_no_signal_that_windows_lacks(monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP")
    before = signal.getsignal(signal.SIGTERM)
    with _stoppable():
        assert signal.getsignal(signal.SIGTERM) != before


def test_a_worker_that_dies_idle_costs_a_trial_nothing_and_one_that_dies_starting_does(tmp_path):
    dispatcher = dispatcher_on(Node("box", 1), tmp_path, [])
    dispatcher.report(dispatcher.next_attempt(), Report(Progress(), "box", "failed"))
    deaths = 0
    while (attempt := dispatcher.next_attempt()).order.number == 1 and deaths < 20:
        dispatcher.lost(attempt, MemoryError("killed"))
        deaths += 1
    assert deaths == 1 + 1 + RETRIES
    assert f"died {1 + RETRIES} times" in dispatcher.search.study.trials[1].reason


def test_mapping_here_imports_neither_ray_nor_torch():
    script = "import sys, hsitune.cluster.tasks; print({'ray', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
