"""What the default split promises: every label trains, and the score is never of a choice that saw it."""

import numpy as np
import pytest

import hsitune
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import Progress, Validation
from hsitune.report.terminal.summary import summary_lines
from hsitune.search.assessment import nested_scores
from hsitune.search.evidence import Evidence
from hsitune.search.finalists import Jury, best_verdict, nested_probabilities
from hsitune.spec.plan import make_plan
from hsitune.study.trials import Trial
from hsitune.training.context import Context
from hsitune.training.metrics import validation_scores
from tests.scenes import generate, write_scene
from tests.search.without_ray import search


def default_spec(folder, cube, labels, space="auto", **budget):
    spec = write_scene(folder, space, budget)
    np.save(folder / "cube.npy", cube)
    np.save(folder / "labels.npy", labels)
    return spec | {"split": {}}


def some_points(labels, each, rng):
    given = np.zeros_like(labels)
    for label in np.unique(labels):
        given.flat[rng.choice(np.flatnonzero(labels == label), each, replace=False)] = label
    return given


def jury_of(plan, found, blind=None):
    """Of invented trials, one for each array of probabilities."""
    truth, costs = Evidence.of(plan, 0).truth, {"model_size": 1, "predict_time": 1}
    params = {"reduce": "none", "filter": "none", "model": "knn"}
    trials = [
        Trial(number=number, group=0, block=0, params=params, state="complete", progress=progress)
        for number, progress in enumerate(Progress(1, 1, validation_scores(truth, each), costs) for each in found)
    ]
    trials[-1].blind = blind
    return Jury(plan, plan.groups[0], trials, lambda trial: found[trial.number])


@pytest.mark.parametrize("groups", [1, 100])
def test_the_luckiest_of_many_guesses_validates_well_and_scores_chance(tmp_path, groups):
    cube, labels = generate()
    rng, scores = np.random.default_rng(0), []
    plan = make_plan(default_spec(tmp_path, cube, some_points(labels, 25, rng), {"model": "knn"}))
    truth = Evidence.of(plan, 0).truth
    for _ in range(8):
        guesses = rng.dirichlet(np.ones(4), (groups, 100 // groups, len(truth))).astype("f")
        juries = [jury_of(plan, own) for own in guesses]
        best = max(jury.finalist().validation["oa"] for jury in juries)
        scores.append((best, (nested_probabilities(juries).argmax(1) == truth).mean()))
    validated, reported = np.mean(scores, 0)
    assert validated > 0.34
    assert reported == pytest.approx(0.25, abs=0.05)


def test_a_fold_is_not_scored_by_a_trial_that_it_helped_to_propose(tmp_path):
    plan = make_plan(default_spec(tmp_path, *generate(), {"model": "knn"}))
    evidence = Evidence.of(plan, 0)
    wrong, right = (np.eye(4, dtype="f")[(evidence.truth + shift) % 4] for shift in (1, 0))
    correct = nested_probabilities([jury_of(plan, [wrong, right], blind=2)]).argmax(1) == evidence.truth
    assert (correct == (evidence.fold == 2)).all()


def test_a_network_is_scored_at_the_epochs_that_other_folds_chose(tmp_path):
    rng = np.random.default_rng(0)
    labels = some_points(rng.integers(1, 5, (30, 30)), 15, rng)
    plan = make_plan(default_spec(tmp_path, rng.normal(size=(30, 30, 16)), labels, {"model": "knn"}))
    data, params = plan.training_sets(plan.splits)[0], {"model": "lstm", "model.epochs": 12, "model.lr": 0.05}
    *_, progress = validation = Validation(params, data, "oa", Context(), Cache())
    assert (validation.probabilities.argmax(1) == data.truth).mean() < progress.scores["oa"]


def test_a_network_that_stops_within_a_later_fold_keeps_the_epoch_of_the_whole_ones():
    progress = Progress(20, 1, {"oa": 0.3}, curves={name: [0.5, 0.8, 0.9, 0.7, 0.3] for name in ("oa", "best")})
    progress.back_to_whole_folds(5, "oa")
    assert (progress.epoch, progress.scores) == (3, {"oa": 0.9})


@pytest.mark.parametrize("under", ["fields", "points", 5, 8, 12])
def test_auto_reports_chance_on_noise(tmp_path, under):
    rng = np.random.default_rng(0)
    labels = np.kron(rng.permutation(144).reshape(12, 12) % 4 + 1, np.pad(np.ones((4, 4), int), (0, 1)))
    if under == "points":
        labels = some_points(rng.integers(1, 5, (60, 60)), 50, rng)
    elif under != "fields":  # the side of each class's only field
        labels = np.kron([[1, 2], [3, 4]], np.pad(np.ones((under, under), int), (0, 30 - under)))
    plan = make_plan(default_spec(tmp_path, rng.normal(5, 1, (60, 60, 10)), labels, trials=14))
    driver, predictions = search(plan, tmp_path / "study")
    jury = Jury(plan, plan.groups[0], driver.study.trials, lambda trial: predictions[trial.number])
    low, high = (scores := nested_scores([jury], ())[0]).oa_interval
    assert low < 0.25 < high and scores.oa < 0.4


@pytest.mark.parametrize(("false_alarms", "winner"), [(40, 1), (400, 0)])
def test_finding_a_class_wins_at_nearly_the_same_oa(tmp_path, false_alarms, winner):
    labels = np.ones((96, 96), int)
    labels[40:43, 40:43] = 2
    plan = make_plan(default_spec(tmp_path, generate(size=(96, 96))[0], labels, {"model": "knn"}))
    truth = Evidence.of(plan, 0).truth
    found = np.eye(2, dtype="f")[np.array([0 * truth, truth | (np.arange(len(truth)) < false_alarms)])]
    assert jury_of(plan, found).finalist().members == [winner]
    groups = [jury_of(plan, [each]).verdict for each in found]
    assert best_verdict(groups) is groups[winner]


def test_a_class_of_nine_pixels_is_learned_and_one_that_cannot_be_seen_is_named(tmp_path, ray_session, workspace):
    labels, cube = np.ones((96, 96), int), np.random.default_rng(0).normal(5, 0.3, (96, 96, 8))
    labels[40:43, 40:43], labels[10:90:20, 70] = 2, 3
    cube[labels == 2, :4] += 2
    result = hsitune.run(default_spec(tmp_path, cube, labels, trials=5), quiet=True)
    assert result.fitted_on == result.split.test == 96 * 96
    assert result.test.classes[1].recall > 0.8
    assert dict(summary_lines(result))["Not found"].startswith("Class 3:")
    assert (hsitune.load(result.model).predict(cube)[labels == 2] == 2).all()


def test_points_by_quota_give_a_map_in_the_scenes_shares_and_say_what_the_oa_is_of(tmp_path, ray_session, workspace):
    rng = np.random.default_rng(0)
    truth = 1 + (rng.random((70, 70)) < 0.05)
    cube = rng.normal(5, 1, (70, 70, 6)) + (truth == 2)[..., None] * [2, -2, 0, 0, 0, 0]
    spec = default_spec(tmp_path, cube, some_points(truth, 40, rng), trials=13)
    result = hsitune.run(spec, quiet=True)
    mapped = hsitune.load(result.model).predict(cube)
    assert result.fitted_on == 80
    assert (mapped == 2).mean() == pytest.approx(result.mapped[2], abs=1e-3)
    assert (mapped == truth).mean() > 0.95  # equal odds would give 92% at best
    assert "is 50% of the points" in dict(summary_lines(result))["Shares"]


def test_a_network_that_is_cut_short_is_scored_on_the_folds_that_it_reached(tmp_path, ray_session, workspace):
    space = {"model": {"lstm": {"epochs": 100_000}}}
    result = hsitune.run(default_spec(tmp_path, *generate(), space, time=2), quiet=True)
    assert result.trials.complete == 0
    assert 0 < result.split.test < result.fitted_on == 1600
    assert "cut short" in result.advice[0]
