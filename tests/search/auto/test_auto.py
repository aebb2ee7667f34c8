import json
from types import SimpleNamespace

import numpy as np
import pytest

import hsitune
from hsitune.cluster.worker import Report
from hsitune.errors import UserError
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model
from hsitune.pipeline.pipeline import Pipeline
from hsitune.pipeline.validation import Progress, refit
from hsitune.report.terminal.summary import summary_lines
from hsitune.search import driver as driving
from hsitune.search.advice import advice
from hsitune.search.driver import Driver
from hsitune.search.evidence import Evidence
from hsitune.search.finalists import Jury
from hsitune.search.journal import Study
from hsitune.spec.plan import make_plan
from hsitune.study.trials import describe
from hsitune.training.context import Context
from tests.scenes import write_scene
from tests.search.without_ray import search

FEW = {"protocol": "per_class", "train": 5}


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    """`auto` would try those that other tests have loaded."""
    monkeypatch.setattr("hsitune.methods.plugins.active", {})


def auto_plan(folder, budget, split=None, **scene):
    spec = write_scene(folder, "auto", budget, **scene)
    return make_plan(spec if split is None else spec | {"split": split})


def jury_of(plan, driver, predictions):
    return Jury(plan, plan.groups[0], driver.study.trials, lambda trial: predictions[trial.number])


@pytest.mark.parametrize(
    ("split", "scene"),
    [
        (FEW, {"ids": (3, 7), "bands": 5}),
        ({"protocol": "per_class", "train": 2}, {"ids": (1, 2, 3), "bands": 1, "noise": 0.1}),
        ({"gap": 0}, {"size": (20, 30), "field": 5}),
    ],
)
def test_scant_data_gives_a_sound_model(tmp_path, split, scene):
    plan = auto_plan(tmp_path, {"trials": 16}, split | {"folds": 2}, **scene)
    driver, predictions = search(plan, tmp_path / "study")
    trials, data = driver.study.trials, plan.training_sets(plan.splits)[0]
    assert len(trials) == 16
    assert describe(trials[0].params) == "svm"
    assert max(Pipeline.of(trial.params).window for trial in trials) <= plan.space.widest

    finalist = jury_of(plan, driver, predictions).finalist()
    fits = [refit(trials[number].params, 1, data, Context(), Cache()) for number in finalist.members]
    model = Model(plan.survey.sensor, tuple(data.classes), fits, blend=finalist.blend)
    found, test = model.predict(plan.scene), plan.splits[0].test
    assert (found[test.rows, test.columns] == test.labels).mean() > 0.9


class Rehearsal:
    """The driver on an invented clock, with invented scores, and no training."""

    def __init__(self, plan, folder, monkeypatch, gpus=0, epoch=0.5, best=0.9, first_fold=None):
        self.now, self.epoch, self.best, self.first_fold = 1.0, epoch, best, first_fold
        monkeypatch.setattr(driving, "time", SimpleNamespace(time=lambda: self.now, monotonic=lambda: self.now))
        folder.mkdir(exist_ok=True)
        self.driver, self.folds = Driver(Study(folder, plan), lambda trial: None), len(plan.splits[0].folds)
        self.driver.gpus = gpus

    def run(self, cpu_only=False):
        while self.driver.has_work and (trial := self.driver.next_trial(cpu_only)):
            self.driver.started(trial)
            pipeline = Pipeline.of(trial.params)
            score = self.best - 0.001 * (len(json.dumps(trial.params)) % 7) * (self.best < 1)
            costs = {"model_size": 1, "predict_time": 1}
            progress = Progress(self.folds * pipeline.model.steps, 1, {"oa": score, "brier": 0.1}, costs, {"best": []})
            progress.losses = [(1 - score) / self.folds] * self.folds
            progress.losses[0] += self.first_fold.random() if self.first_fold else 0
            while trial.state == "running":
                self.now += self.epoch if pipeline.model.uses_gpu else 0.5
                progress.curves["best"].append(score)
                state = "complete" if progress.step == progress.steps else "running"
                self.driver.report(trial, Report(progress, "", state))
        return self.driver.study.trials


def networks(trials, state):
    return [trial for trial in trials if "model.epochs" in trial.params and trial.state == state]


def test_a_network_runs_only_in_a_long_search_and_if_it_can_finish(tmp_path, monkeypatch):
    brief = Rehearsal(auto_plan(tmp_path, {"time": 150}, FEW), tmp_path / "brief", monkeypatch).run()
    assert not any(Pipeline.of(trial.params).costly for trial in brief)

    plan = auto_plan(tmp_path, {"time": 600}, FEW)
    slow = Rehearsal(plan, tmp_path / "slow", monkeypatch, epoch=20).run()
    assert not networks(slow, "complete")
    (probe, *_) = networks(slow, "pruned")
    assert probe.progress.step == 1
    assert "would have taken" in probe.reason

    quick = Rehearsal(plan, tmp_path / "quick", monkeypatch, gpus=1, epoch=0.02).run()
    assert len({trial.params["model"] for trial in networks(quick, "complete")}) >= 2
    spare = Rehearsal(plan, tmp_path / "spare", monkeypatch, gpus=1, epoch=0.02).run(cpu_only=True)
    assert not any(Pipeline.of(trial.params).uses_gpu for trial in spare)


def test_it_ends_early_when_nothing_is_left_to_gain(tmp_path, monkeypatch):
    trials = Rehearsal(auto_plan(tmp_path, {"time": "1h"}), tmp_path / "study", monkeypatch, best=1).run()
    assert len(trials) < 30


def test_a_resumed_study_goes_on_as_an_unbroken_one(tmp_path, monkeypatch):
    short, long = (auto_plan(tmp_path, {"trials": trials}) for trials in (23, 32))
    Rehearsal(short, tmp_path / "broken", monkeypatch).run()
    resumed = Rehearsal(long, tmp_path / "broken", monkeypatch, epoch=9).run()
    unbroken = Rehearsal(long, tmp_path / "unbroken", monkeypatch).run()
    assert [trial.params for trial in resumed] == [trial.params for trial in unbroken]
    assert len({json.dumps(trial.params) for trial in unbroken}) == 32


def test_a_gain_on_one_field_is_noise_and_on_many_is_not():
    truth = np.zeros(1000, int)
    right, partly = np.eye(2)[truth], np.eye(2)[(np.arange(1000) < 100).astype(int)]
    gain, noise = Evidence(truth, np.arange(1000) // 100, truth).gain(right, partly)
    assert gain == pytest.approx(0.1)
    assert noise == pytest.approx(2.262 * 0.1, rel=1e-3)  # Student's t with nine degrees of freedom
    assert Evidence(truth, np.arange(1000), truth).gain(right, partly)[1] < 0.02


def test_under_the_default_split_a_proposal_owes_nothing_to_the_fold_that_it_is_blind_to(tmp_path, monkeypatch):
    plan = auto_plan(tmp_path, {"trials": 60}, {})

    def proposals(name, luck):
        rehearsal = Rehearsal(plan, tmp_path / name, monkeypatch, first_fold=np.random.default_rng(luck))
        return rehearsal.run()

    one, other = proposals("one", 1), proposals("other", 2)
    pairs = [(ours, theirs) for ours, theirs in zip(one, other, strict=True) if ours.blind is not None]
    assert {ours.blind for ours, _ in pairs} == set(range(5))
    assert all(ours.params == theirs.params for ours, theirs in pairs if ours.blind == 0)
    assert any(ours.params != theirs.params for ours, theirs in pairs if ours.blind != 0)


def test_a_portfolio_file_replaces_the_starting_settings(tmp_path, monkeypatch):
    (file := tmp_path / "mine.json").write_text('[{"model": "knn", "model.k": 3}]')
    plan = auto_plan(tmp_path, {"trials": 2, "portfolio": str(file)})
    assert [describe(trial.params) for trial in Rehearsal(plan, tmp_path / "s", monkeypatch).run()] == [
        "svm",
        "knn(k=3)",
    ]
    file.write_text('{"model": "knn"}')
    with pytest.raises(UserError, match="not a JSON list"):
        auto_plan(tmp_path, {"portfolio": str(file)})


def test_a_winner_that_was_cut_short_is_called_so(tmp_path, monkeypatch):
    plan = auto_plan(tmp_path, {"trials": 1}, {"protocol": "per_class", "train": 20})
    (trial,) = Rehearsal(plan, tmp_path / "study", monkeypatch).run()
    for trial.state in ("complete", "pruned"):
        jury = Jury(plan, plan.groups[0], [trial], lambda _: np.eye(4)[Evidence.of(plan, 0).truth])
        assert ("cut short" in next(advice(jury))) == (trial.state == "pruned")


def test_ten_seconds_give_one_registered_model_and_its_baseline(tmp_path, ray_session, workspace):
    spec = write_scene(tmp_path, "auto", {"time": 10, "trials": 6}, noise=1.5)
    result = hsitune.run(spec, quiet=True)
    assert result.trials.failed == 0
    model, baseline = hsitune.load(result.model), result.baseline
    assert len(model.members) == len(result.best.members)
    assert (model.predict(np.load(tmp_path / "cube.npy")) == np.load(tmp_path / "labels.npy")).mean() > 0.6
    if result.history[0].state == "complete":  # on a very slow machine even the first trial is cut short
        assert baseline.validation == result.history[0].scores
        assert baseline.gain == pytest.approx(result.best.validation["oa"] - baseline.validation["oa"])
        assert result.trials.complete == 1 or "Tuning" in dict(summary_lines(result))
