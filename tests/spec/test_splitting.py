import numpy as np
import pytest

from hsitune.data.context import overlap
from hsitune.errors import UserError
from hsitune.spec.plan import make_plan
from hsitune.spec.splitting import GapTooWide
from tests.fitted import accuracy, fit_model
from tests.scenes import write_scene


def test_noise_under_blocky_labels_scores_near_chance_by_default_and_far_above_at_random(tmp_path):
    spec = write_scene(tmp_path, size=(96, 96), field=16, bands=16)
    np.save(tmp_path / "cube.npy", np.random.default_rng(0).normal(size=(96, 96, 16)))
    params = {"filter": "gaussian", "filter.sigma": 2.5, "model": "knn", "model.k": 1}

    def outcome(split):
        plan = make_plan(spec | {"split": split})
        model = fit_model(plan, params)
        return accuracy(model, plan), overlap(plan.splits[0].train, plan.splits[0].test, model.window)

    assert outcome({}) == (pytest.approx(0.25, abs=0.08), 0)
    score, shared = outcome({"protocol": "fraction", "train": 0.3})
    assert score > 0.85
    assert shared == 1


@pytest.mark.parametrize("folds", [1, "auto"])
def test_a_tile_too_small_names_a_gap_that_works(tmp_path, folds):
    spec = write_scene(tmp_path, size=(14, 14), field=3) | {"split": {"folds": folds}}
    with pytest.raises(GapTooWide, match=r"set split\.gap to [1-9]") as refused:
        make_plan(spec)
    split = make_plan(spec, [f"split.gap={refused.value.gap}"]).splits[0]
    assert set(split.test.labels) == {1, 2, 3, 4}


def test_labels_too_few_for_any_gap_are_told_so(tmp_path):
    spec = write_scene(tmp_path, size=(2, 2), field=1) | {"split": {}}
    with pytest.raises(UserError, match="no gap would work"):
        make_plan(spec)


def test_repeats_differ_and_a_class_lost_to_no_data_is_named(tmp_path):
    spec = write_scene(tmp_path, search={"repeats": 2}) | {"split": {"gap": 2}}
    cube = np.load(tmp_path / "cube.npy")
    cube[np.load(tmp_path / "labels.npy") == 3] = np.nan
    np.save(tmp_path / "cube.npy", cube)
    plan = make_plan(spec)
    assert plan.split_hash(0) != plan.split_hash(1)
    assert "400 labelled pixels lie on no-data, and are left out, with all of class 3." in plan.notes
