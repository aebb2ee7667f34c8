import math
import random
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hsitune.cluster import worker
from hsitune.cluster.connection import Cluster
from hsitune.cluster.dispatcher import Dispatcher
from hsitune.cluster.resources import Node, Request
from hsitune.cluster.worker import OUT_OF_TIME, Job, Order, Report, run_trial
from hsitune.methods.parameters import Range
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import Progress
from hsitune.search import driver as driving
from hsitune.search.driver import Driver
from hsitune.search.journal import Study, read_trials
from hsitune.search.scout import nearby
from hsitune.spec.plan import make_plan
from tests.scenes import write_scene
from tests.search.in_process import OwnStore

RATES = {"lr": {"low": 1e-4, "high": 1e-1, "log": True}, "epochs": 27, "patch": 3}
ONE, TWO = {"cnn": RATES}, {"cnn": RATES, "lstm": RATES}


def score(params, step):
    """Best at a rate of 0.01. The LSTM starts far worse, and is better from a third of its schedule on."""
    final = 0.9 - abs(math.log10(params.get("model.lr", 1e-3)) + 2) / 10
    if params["model"] == "lstm":
        return final + 0.05 if step >= 9 else final / 10
    return final - 0.1 / step


@pytest.fixture
def rehearse(tmp_path, monkeypatch):
    """A search with invented scores. At each tick one worker, drawn by `luck` or else the latest, trains an epoch."""

    def run(models, search, slots=1, luck=0, name="study", ticks=math.inf, fails=()):
        plan, rng = make_plan(write_scene(tmp_path, {"model": models}, search)), random.Random(luck)
        (folder := tmp_path / name).mkdir(exist_ok=True)
        seen = SimpleNamespace(now=1.0, epochs=0, idle=0, ended=[])
        monkeypatch.setattr(driving, "time", SimpleNamespace(time=lambda: seen.now, monotonic=lambda: seen.now))
        driver = Driver(Study(folder, plan), lambda trial: seen.ended.append(trial.number))
        dispatcher = Dispatcher(driver, None, Cluster([Node("box", slots)], True), plan.spec.search.resources, print)
        busy = []
        while seen.epochs < ticks:
            while attempt := dispatcher.next_attempt():
                dispatcher.started(attempt)
                busy.append(attempt)
            if not busy:
                assert dispatcher.finished
                break
            seen.idle += len(busy) < slots and len(driver.study.trials) < search.get("trials", 0)
            attempt = busy[-1] if luck is None else rng.choice(busy)
            trial = driver.study.trials[attempt.order.number]
            if trial.progress.step >= attempt.order.until:
                report = Report(trial.progress, "", paused=True)
            elif trial.number in fails:
                report = Report(trial.progress, "", "failed")
            else:
                seen.now, seen.epochs = seen.now + 1, seen.epochs + 1
                best = [score(trial.params, step + 1) for step in range(trial.progress.step + 1)]
                curves = {"best": best, "brier": [0.1] * len(best)}
                progress = Progress(trial.params.get("model.epochs", 1), 1, {"oa": best[-1], "brier": 0.1}, {}, curves)
                report = Report(progress, "", "complete" if progress.step == progress.steps else "running")
            if not dispatcher.report(attempt, report):
                busy.remove(attempt)
        seen.driver, seen.trials = driver, read_trials(folder)
        seen.fates = [(trial.params, trial.state, trial.progress.step) for trial in seen.trials]
        seen.complete = [trial for trial in seen.trials if trial.state == "complete"]
        return seen

    return run


def test_the_best_third_pass_each_rung_and_no_epoch_is_trained_twice(rehearse):
    seen = rehearse(ONE, {"trials": 54}, slots=4)
    first, *others = seen.trials
    assert first.state == "complete"  # the baseline, though its rate is poor
    assert Counter(trial.progress.step for trial in others) == {1: 35, 3: 12, 9: 4, 27: 2}
    by_merit = sorted(others, key=lambda trial: score(trial.params, 27))
    assert [trial.progress.step for trial in by_merit] == sorted(trial.progress.step for trial in others)
    assert seen.epochs == sum(trial.progress.step for trial in seen.trials)
    assert sorted(seen.ended) == list(range(54))


def test_a_network_that_starts_slowly_can_win(rehearse):
    assert max(rehearse(TWO, {"trials": 30}).complete, key=lambda trial: trial.scores["oa"]).params["model"] == "lstm"


def test_proposals_gather_around_the_leaders(rehearse):
    def near(sampler):
        trials = rehearse(ONE, {"trials": 54, "sampler": sampler}, name=sampler).trials
        return sum(score(trial.params, 27) > 0.83 for trial in trials)

    assert near("tpe") > 1.25 * near("random")


@pytest.mark.parametrize(("models", "trials"), [(TWO | {"knn": "auto"}, 40), (ONE, 12), (ONE, 120)])
def test_neither_timing_nor_a_crash_changes_a_search(rehearse, models, trials):
    search, options = {"trials": trials}, {"slots": 3, "fails": (4,)}
    unbroken = rehearse(models, search, name="unbroken", **options)
    for ticks in (30, 50):
        rehearse(models, search, luck=ticks, ticks=ticks, **options)
    assert rehearse(models, search, luck=1, **options).fates == unbroken.fates


def test_workers_wait_only_in_a_reproducible_search(rehearse):
    assert rehearse(ONE, {"trials": 40}, slots=2, luck=None).idle
    assert not rehearse(ONE, {"trials": 40, "reproducible": False}, slots=2, luck=None, name="free").idle


@pytest.mark.parametrize(
    ("models", "search", "complete"),
    [
        (ONE, {"trials": 12, "ensemble": 4}, 4),
        (ONE, {"trials": 12, "early_stopping": "none", "sampler": "random"}, 12),
        ({"cnn": RATES | {"lr": [1e-3, 3e-3, 1e-2, 2e-2, 5e-2, 1e-1]}}, {"trials": 99, "ensemble": 3}, 3),
    ],
)
def test_enough_trials_finish(rehearse, models, search, complete):
    seen = rehearse(models, search, slots=2)
    assert complete <= len(seen.complete) <= complete + 1
    assert len(seen.ended) == len(seen.trials)


def test_the_clock_ends_paused_trials_and_more_time_goes_on(rehearse):
    seen = rehearse(ONE, {"time": 95}, slots=2)
    cut = [trial for trial in seen.trials if trial.reason == OUT_OF_TIME]
    assert cut
    assert all(trial.scores for trial in cut)
    assert len(seen.ended) == len(seen.trials)
    assert len(rehearse(ONE, {"time": 400}, slots=2).complete) > len(seen.complete) > 0


def test_paused_trials_do_not_hold_up_a_search_whose_workers_are_stuck(rehearse):
    seen = rehearse(ONE, {"time": 500}, slots=2, ticks=95)
    assert any(trial.paused for trial in seen.trials)
    seen.now += 500
    assert seen.driver.overdue
    seen.driver.cut_short()
    assert not any(trial.state == "running" or trial.paused for trial in read_trials(seen.driver.study.folder))


def test_a_budget_that_was_lowered_still_ends_every_trial(rehearse):
    rehearse(ONE, {"trials": 60}, ticks=45)
    assert {trial.state for trial in rehearse(ONE, {"trials": 5}).trials} == {"complete", "pruned"}


def test_a_nearby_value_is_in_its_domain():
    rng = random.Random(0)
    for domain, value in ((Range(1, 1000, log=True), 1), (Range(0.0, 1.0, step=0.1), 1.0), (Range(3, 13, step=2), 3)):
        drawn = [nearby(domain, value, rng) for _ in range(100)]
        assert all(each in domain for each in drawn)
        assert sum(abs(each - value) < (domain.high - domain.low) / 2 for each in drawn) > 80


def test_a_paused_network_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(worker.ray, "get_runtime_context", lambda: SimpleNamespace(get_node_id=str))
    monkeypatch.setattr(worker, "use_threads", lambda _: None)
    monkeypatch.setattr(worker, "_cache", Cache())
    params = {"model": "cnn", "model.epochs": 3, "model.patch": 3, "model.width": 4, "model.averaging": 0.5}
    spec = write_scene(tmp_path, {"model": "cnn"}, {"trials": 1})
    plan = make_plan(spec | {"split": {"protocol": "per_class", "train": 10, "folds": 2}})
    job = Job(plan.training_sets(plan.splits), "oa", 0, [], store := OwnStore(tmp_path / "store"))
    *_, unbroken = run_trial(job, order := Order(0, params, 0, Request(1)))
    steps = []
    for until in (1, 1, 3, math.inf):  # the second is of a driver that never heard of the pause
        for report in run_trial(job, replace(order, number=1, until=until)):
            steps.append("pause" if report.paused else report.progress.step)
    assert steps == [1, "pause", "pause", 2, 3, "pause", 4, 5, 6]
    assert (report.state, report.progress.curves) == ("complete", unbroken.progress.curves)
    assert store.get("predictions-1") == store.get("predictions-0")
