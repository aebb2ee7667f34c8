import math
import socket
import threading
from contextlib import nullcontext

import pytest

from hsitune.pipeline.validation import Progress
from hsitune.study.trials import Trial
from hsitune.tracking import overrides, tracker
from hsitune.tracking.runs import StudyRuns
from hsitune.workspace import Workspace

CURVES = {"loss": [math.inf, math.nan, *range(1200)], "oa": [0.5] * 1202}


def trial(number, curves=CURVES, epochs=1202):
    progress = Progress(1202, 2, {"oa": 0.5}, {"n_bands": 3}, curves)
    params = {"reduce": "none", "filter": "none", "model": "cnn"} | ({"model.epochs": epochs} if epochs else {})
    return Trial(
        number=number, group=0, block=0, params=params, state="pruned", reason="it's poor", progress=progress, started=5
    )


@pytest.fixture
def runs(workspace):
    return StudyRuns(Workspace(), Workspace().study_folder("field", "study"), print)


def test_a_batch_writes_what_the_client_would(runs, monkeypatch):
    def read_back():
        id_ = runs.runs.pop(0)
        runs.logged.clear()
        curve = [
            (point.step, point.value, point.timestamp) for point in runs.client.get_metric_history(id_, "curve/loss")
        ]
        run = runs.client.get_run(id_).to_dictionary()
        data = {name: sorted(values.items()) for name, values in run["data"].items()}
        return repr([run["info"], data, sorted(curve)]).replace(id_, "")

    runs.log_trials([trial(0)])
    together = read_back()
    monkeypatch.setattr("hsitune.tracking.runs.one_transaction", lambda client, _: nullcontext(client))
    runs.log_trials([trial(0)])
    assert read_back() == together


def test_curves_go_by_epoch_and_only_a_model_with_epochs_has_them(runs):
    two_folds_and_a_bit = {"loss": [8, 4, 2, 6, 2, 0, 9], "oa": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.1]}
    cut_short = {"loss": [8, 4], "oa": [0.1, 0.2]}
    runs.log_trials([trial(0, two_folds_and_a_bit, 3), trial(1, cut_short, 3), trial(2, {"oa": [0.1, 0.2]}, None)])

    def curve(number, name):
        return {point.step: point.value for point in runs.client.get_metric_history(runs.runs[number], f"curve/{name}")}

    assert (curve(0, "loss"), curve(0, "oa")) == ({1: 7, 2: 3, 3: 1}, {1: 0.4, 2: 0.5, 3: 0.6})
    assert (curve(1, "oa"), curve(2, "oa")) == ({1: 0.1, 2: 0.2}, {})


def test_a_failure_whose_write_went_through_logs_nothing_twice(workspace, monkeypatch):
    write, failures, said, back = overrides._Rows.write, [OSError("No answer.")], [], threading.Event()

    def write_and_fail(batch):
        write(batch)
        if failures:
            raise failures.pop()

    def say(message):
        said.append(message)
        if "is back" in message:
            back.set()

    monkeypatch.setattr(overrides._Rows, "write", write_and_fail)
    monkeypatch.setattr(tracker, "PAUSE", 0)
    logger = tracker.Tracker(Workspace(), Workspace().study_folder("field", "study"), say)
    for number in range(3):
        logger.log(trial(number, {}))
    logger.start()
    assert back.wait(600)
    runs = logger.finish(lambda runs: runs.client.search_runs([runs.experiment]))
    assert sorted(run.data.tags.get("hsitune.trial", "") for run in runs) == ["", "0", "1", "2"]
    assert "The search goes on" in said[0]


def test_any_command_explains_a_server_that_is_down(cli, tmp_path, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        outcome = cli("promote", "field", 1, "--workspace", tmp_path)
    assert (outcome.code, "is not answering" in outcome.err) == (2, True)
