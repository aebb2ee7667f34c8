import re

import numpy as np
import pytest

from hsitune.data.splits.proximity import overlap
from hsitune.errors import UserError
from hsitune.spec.plan import make_plan
from tests.fitted import accuracy, fit_model
from tests.scenes import write_scene


def test_noise_under_blocky_labels_scores_near_chance_under_spatial_and_far_above_at_random(tmp_path):
    spec = write_scene(tmp_path, size=(96, 96), field=16, bands=16)
    np.save(tmp_path / "cube.npy", np.random.default_rng(0).normal(size=(96, 96, 16)))
    params = {"filter": "gaussian", "filter.sigma": 2.5, "model": "knn", "model.k": 1}

    def outcome(split):
        plan = make_plan(spec | {"split": split})
        model = fit_model(plan, params)
        return accuracy(model, plan), overlap(plan.splits[0].train, plan.splits[0].test, model.window)

    assert outcome({"protocol": "spatial"}) == (pytest.approx(0.25, abs=0.08), 0)
    score, shared = outcome({"protocol": "fraction", "train": 0.3})
    assert score > 0.85
    assert shared == 1


@pytest.mark.parametrize("folds", [1, "auto"])
def test_a_tile_too_small_names_a_gap_that_works(tmp_path, folds):
    spec = write_scene(tmp_path, size=(14, 14), field=3) | {"split": {"folds": folds}}
    with pytest.raises(UserError, match=r"set split\.gap to [1-9]") as refused:
        make_plan(spec)
    split = make_plan(spec, ["split.gap=" + re.search(r"gap to (\d+)", str(refused.value))[1]]).splits[0]
    assert set(split.test.labels) == {1, 2, 3, 4}


def test_labels_too_few_for_any_gap_are_told_so(tmp_path):
    spec = write_scene(tmp_path, size=(2, 2), field=1) | {"split": {"protocol": "spatial"}}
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


@pytest.mark.parametrize(
    ("split", "protocol"),
    [
        ({}, "nested"),
        ({"seed": 3}, "nested"),
        ({"protocol": "nested", "folds": 4}, "nested"),
        *(({key: value}, "spatial") for key, value in {"gap": 2, "train": 0.5, "validation": 0.3, "folds": 2}.items()),
    ],
)
def test_the_keys_of_a_spatial_split_still_mean_one(tmp_path, split, protocol):
    plan = make_plan(write_scene(tmp_path, size=(80, 80)) | {"split": split})
    assert plan.spec.split.protocol == protocol
    assert (len(plan.splits[0].train) == 6400) == (protocol == "nested")


@pytest.mark.parametrize(("extra", "message"), [({"gap": 3}, "gap has no meaning"), ({"folds": 2}, "3 folds or more")])
def test_nested_refuses_what_it_cannot_honour(tmp_path, extra, message):
    with pytest.raises(UserError, match=message):
        make_plan(write_scene(tmp_path) | {"split": {"protocol": "nested"} | extra})


def test_windows_are_free_by_default_unless_classes_are_single_fields(tmp_path):
    spec = write_scene(tmp_path, {"filter": {"gaussian": {"sigma": 6}}, "model": "knn"}, size=(60, 60)) | {"split": {}}
    assert not make_plan(spec).splits[0].within_field
    np.save(tmp_path / "labels.npy", np.indices((60, 60))[1] // 20 + 1)
    with pytest.raises(UserError, match="classes with one field"):
        make_plan(spec)


def test_an_override_turns_a_spatial_spec_into_a_nested_one(tmp_path):
    spec = write_scene(tmp_path) | {"split": {"protocol": "spatial", "train": 0.6, "gap": 2, "folds": 1}}
    assert make_plan(spec, ["split.protocol=nested"]).splits[0].nested
