import math
import socket
import threading

from hsitune.pipeline.validation import Progress
from hsitune.study.trials import Trial
from hsitune.tracking import tracker
from hsitune.tracking.batch import together
from hsitune.tracking.runs import StudyRuns
from hsitune.workspace import Workspace

CURVES = {"loss": [math.inf, math.nan, *range(1200)], "oa": [0.5] * 1202}


def trial(number, curves=CURVES):
    progress = Progress(1202, 2, {"oa": 0.5}, {"n_bands": 3}, curves)
    params = {"reduce": "none", "filter": "none", "model": "knn", "model.k": 3}
    return Trial(
        number=number, group=0, block=0, params=params, state="pruned", reason="it's poor", progress=progress, started=5
    )


def test_a_batch_writes_what_the_client_would(workspace):
    runs = StudyRuns(Workspace(), "field", "study")

    def read_back():
        id_ = runs.runs.pop(0)
        runs.logged.clear()
        curve = [
            (point.step, point.value, point.timestamp) for point in runs.client.get_metric_history(id_, "curve/loss")
        ]
        run = runs.client.get_run(id_).to_dictionary()
        data = {name: sorted(values.items()) for name, values in run["data"].items()}
        return repr([run["info"], data, sorted(curve)]).replace(id_, "")

    runs.log_trial(trial(0))
    by_client = read_back()
    with together(runs):
        runs.log_trial(trial(0))
    assert read_back() == by_client


def test_a_failure_whose_write_went_through_logs_nothing_twice(workspace, monkeypatch):
    from hsitune.tracking.batch import _Batch

    write, failures, said, back = _Batch.write, [OSError("No answer.")], [], threading.Event()

    def write_and_fail(batch):
        write(batch)
        if failures:
            raise failures.pop()

    def say(message):
        said.append(message)
        if "is back" in message:
            back.set()

    monkeypatch.setattr(_Batch, "write", write_and_fail)
    monkeypatch.setattr(tracker, "PAUSE", 0)
    logger = tracker.Tracker(Workspace(), "field", "study", say)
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
