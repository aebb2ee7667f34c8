import signal

from ray import tune

import hsitune
from hsitune.cli.run import _stoppable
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


def test_run_needs_no_signal_that_windows_lacks(monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP")
    before = signal.getsignal(signal.SIGTERM)
    with _stoppable():
        assert signal.getsignal(signal.SIGTERM) != before
