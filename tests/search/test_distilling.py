"""A blend's map from one small model."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import hsitune
from hsitune.data.scene import Scene
from hsitune.mapping import pace
from hsitune.pipeline import distillation
from hsitune.pipeline.blend import Blend
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import refit
from hsitune.report.terminal.summary import summary_lines
from hsitune.search import distilling
from hsitune.search.assembly import assemble
from hsitune.spec.plan import make_plan
from hsitune.training.context import Context
from tests.scenes import generate
from tests.search.test_default_split import default_spec, some_points

CUBE, TRUTH = generate((60, 60), field=15, noise=1.0)
POINTS = some_points(TRUTH, 15, np.random.default_rng(0))
MEMBERS = [{"filter": "gaussian", "filter.sigma": 1.0, "model": "svm"}, {"model": "shrunken_lda"}]
LOAD = "import hsitune, sys, numpy; hsitune.load('field').predict(numpy.load(sys.argv[1])); print(*sys.modules)"


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(distillation, "STEPS", 300)


def blend_of(plan, changes=None):
    (data,) = plan.training_sets(plan.splits)
    members = [refit(params | (changes or {}), 1, data, Context(), Cache()) for params in MEMBERS]
    return assemble(plan, data, members, Blend((0.8, 0.2), (1.0, 1.0))), data


@pytest.mark.parametrize("large", [False, True])
def test_a_student_makes_the_blends_map_and_knows_how_nearly(tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr("hsitune.data.windows.WHOLE_BYTES", 1000)
        monkeypatch.setattr(distillation, "SIDE", 8)
    cube = CUBE.copy()
    cube[:4, :30][POINTS[:4, :30] == 0] = np.nan
    plan = make_plan(default_spec(tmp_path, cube, POINTS))
    blend, data = blend_of(plan)
    student = distillation.distil(blend, plan.scene, data, Context())
    theirs, ours = blend.predict(cube), student.model.predict(cube)
    assert len(student.model.members) == 1 and student.model.window <= blend.window and not student.forgot
    assert ((ours == 0) == (theirs == 0)).all()
    assert 0.95 < (ours == theirs).mean() == pytest.approx(student.agreement, abs=0.02)


def test_points_give_a_student_unless_the_blend_is_asked_for_or_better(tmp_path, no_ray, workspace, monkeypatch):
    monkeypatch.setattr("hsitune.search.run.log_report", lambda *_: None)
    spec = default_spec(tmp_path, CUBE, POINTS, trials=4)
    result = hsitune.run(spec, quiet=True)
    assert result.distillation.kept and len(hsitune.load("field").members) == 1 and result.fitted_on == 60
    assert "should take about" in (said := dict(summary_lines(result))["Mapping"]) and "small one" in said
    loaded = subprocess.run([sys.executable, "-c", LOAD, tmp_path / "cube.npy"], capture_output=True, check=True)
    assert not {b"torch", b"mlflow", b"ray", b"sklearn"} & set(loaded.stdout.split())

    result = hsitune.run(spec, overrides=["search.ensemble=blend"], quiet=True)
    assert not result.distillation and len(hsitune.load(result.model).members) == len(result.best.members) > 1

    monkeypatch.setattr(distillation, "RECIPE", replace(distillation.RECIPE, lr=1e-9))
    result = hsitune.run(spec, quiet=True)
    assert not result.distillation.kept and len(hsitune.load(result.model).members) > 1


def test_fields_give_a_student_only_on_a_large_scene_and_a_test_set_scores_it(tmp_path, no_ray, workspace, monkeypatch):
    monkeypatch.setattr("hsitune.search.run.log_report", lambda *_: None)
    spec = default_spec(tmp_path, CUBE, TRUTH, trials=4) | {"split": {"protocol": "per_class", "train": 15}}
    assert not hsitune.run(spec, quiet=True).distillation
    monkeypatch.setattr(distilling, "MANY_PIXELS", TRUTH.size)
    result, test = hsitune.run(spec, overrides=["search.trials=5"], quiet=True), make_plan(spec).splits[0].test
    found = hsitune.load(result.model).predict(CUBE)[test.rows, test.columns]
    assert result.distillation.kept and result.test.oa == pytest.approx((found == test.labels).mean())


def test_the_expected_time_counts_filters_by_area_and_models_by_pixels(tmp_path, monkeypatch):
    plan = make_plan(default_spec(tmp_path, CUBE, POINTS))
    (blend, data), clock = blend_of(plan), [0.0]

    def classify(model, tile):
        clock[0] += 1e-6 * tile.image.valid.size + 1e-3 * tile.wanted.sum()

    monkeypatch.setattr(type(blend), "classify", classify)
    monkeypatch.setattr(pace.time, "thread_time", lambda: clock[0])
    monkeypatch.setattr(pace, "threads_abreast", lambda: 2)
    flight = Scene(np.broadcast_to(CUBE[0, 0], (1000, 2000, 12)))
    assert pace.mapping_seconds(blend, flight, data.image) == pytest.approx(1000, rel=0.3)


@pytest.mark.parametrize("sources", ["all", "hsi"])
def test_a_student_takes_lidar_only_if_its_blend_does(tmp_path, monkeypatch, sources):
    monkeypatch.setattr("hsitune.data.windows.WHOLE_BYTES", 1000)
    spec = default_spec(tmp_path, CUBE, POINTS)
    np.save(tmp_path / "lidar.npy", TRUTH.astype(np.float32))
    spec["data"]["lidar"] = str(tmp_path / "lidar.npy")
    blend, data = blend_of(plan := make_plan(spec), {"model.sources": sources})
    model = distillation.distil(blend, plan.scene, data, Context()).model
    lidar = TRUTH if sources == "all" else None
    assert model.members[0].model.shape.lidar == (sources == "all")
    assert (model.predict(CUBE, lidar) == blend.predict(CUBE, lidar)).mean() > 0.95
