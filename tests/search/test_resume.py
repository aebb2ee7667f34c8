"""Searches that are killed, run out of memory or fill the disk."""

import json
import os
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest
import ray
from ray.air.execution._internal import event_manager
from ray.exceptions import OutOfMemoryError, RayActorError

import hsitune
from hsitune.cluster import dispatcher
from hsitune.search.driver import Driver
from hsitune.tracking import champion
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace
from tests.cluster import kills
from tests.cluster.probing import Probing, wait_for


def study_run(probing):
    client = connect(Workspace(probing.workspace))
    runs = client.search_runs([client.get_experiment_by_name("field").experiment_id])
    return next(run for run in runs if "hsitune.trial" not in run.data.tags)


def test_a_search_goes_on_after_each_kind_of_stop(tmp_path, empty_database, ray_session, cli, monkeypatch):
    # One trial at a time, each worse than the last: only the first three have too few peers to be pruned.
    probing = Probing(tmp_path, {"probe": range(14)}, trials=12, resources={"cpu": ray_session.cpus})
    shutil.copytree(empty_database, probing.workspace)
    arguments = "run", probing.file, "--workspace", probing.workspace, "--json"

    probing.hold("epoch-3-1")
    with probing.running() as driver:
        wait_for(lambda: probing.notes(level=1, epoch=3), driver)
        second = cli(*arguments)
        assert (second.code, "Another hsitune is running" in second.err) == (2, True)
        driver.send_signal(signal.SIGTERM)
        assert driver.wait() == 143
    assert probing.said.endswith("run the same command to go on.\n")
    assert all(line.startswith(("trial 0 ", "Stopped.")) for line in probing.said.splitlines())
    assert study_run(probing).info.status == "KILLED"

    probing.let_go()
    probing.hold("epoch-1-5")
    with probing.running() as driver:
        wait_for(lambda: probing.notes(level=5), driver)
    assert [note["epoch"] for note in probing.notes(level=1)] == [1, 2, 3, 3, 4]  # from its last saved epoch
    assert sorted(before := kills.ended(probing.driver)) == [0, 1, 2, 3, 4]

    probing.let_go()
    probing.hold("map-0")
    with probing.running() as driver:
        wait_for(lambda: probing.notes(what="map"), driver)
        driver.send_signal(signal.SIGINT)
        assert driver.wait() == 130
    assert "Traceback" not in probing.said

    def stop(*_):
        raise KeyboardInterrupt

    probing.let_go()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(champion, "set_alias", stop)  # the version exists by then
        hsitune.run(probing.spec, probing.workspace)

    result = cli(*arguments).json
    assert result["trials"] == {"complete": 3, "pruned": 9, "failed": 0}  # against peers from before the kill
    assert (result["promotion"]["alias"], result["times_tested"]) == ("champion", 1)
    assert before.items() <= kills.ended(probing.driver).items()
    assert study_run(probing).info.status == "FINISHED"
    kills.audit(probing.driver, "field", 12)

    assert sum(cli(*arguments, "--set", "search.trials=14").json["trials"].values()) == 14
    kills.audit(probing.driver, "field", 14)
    assert len(probing.notes(what="refit", epoch=1)) == len(probing.notes(what="map")) - 1 == 1


def test_kills_at_random_moments(tmp_path):
    assert kills.torment(tmp_path, kills=2, seed=0).total() == 2


def test_a_trial_that_kills_its_worker_fails_alone(tmp_path, ray_session, workspace, monkeypatch):
    probing = Probing(tmp_path, {"probe": range(3)}, trials=3, resources={"cpu": 1})
    (probing.desk / "die-1").touch()
    monkeypatch.setattr(dispatcher, "RETRIES", 1)
    deaths = []

    def as_ray_reports_its_own_kill(future):
        try:
            return ray.get(future)
        except RayActorError as error:
            deaths.append(error)
            raise (OutOfMemoryError("the node is low on memory") if deaths[1:] else error) from None

    monkeypatch.setattr(event_manager, "ray", SimpleNamespace(get=as_ray_reports_its_own_kill))
    history = hsitune.run(probing.spec).history
    assert [trial.params["model.level"] for trial in history if trial.state == "failed"] == [1]
    assert "died 2 times" in history[1].reason
    assert "low on memory" in history[1].reason
    assert {note["threads"] for note in probing.notes(what="epoch")} == {1}


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_explained_and_loses_nothing(
    tmp_path, small_disk, empty_database, ray_session, cli, monkeypatch
):
    probing = Probing(tmp_path, {"probe": range(4)}, trials=4, resources={"cpu": ray_session.cpus})
    probing.workspace.symlink_to(shutil.copytree(empty_database, small_disk / "workspace"))
    arguments = "run", probing.file, "--workspace", probing.workspace, "--json"
    started = Driver.started

    def fill_at_the_second_trial(driver, trial):
        if trial.number == 1:
            driver.study.store.joinpath("checkpoint-0").unlink(missing_ok=True)
            with (small_disk / "filler").open("wb", buffering=0) as filler:
                os.write(filler.fileno(), bytes(2**23))
        started(driver, trial)

    with monkeypatch.context() as patch:
        patch.setattr(Driver, "started", fill_at_the_second_trial)
        full = cli(*arguments)
    assert (full.code, "The disk is full" in full.err, "Traceback" in full.err) == (2, True, False)
    assert 0 in (before := kills.ended(probing.driver))

    (small_disk / "filler").unlink()
    assert json.loads(cli(*arguments).out)["trials"] == {"complete": 3, "pruned": 1, "failed": 0}
    assert before.items() <= kills.ended(probing.driver).items()
    kills.audit(probing.driver, "field", 4)
