"""A map of ids alone spares the members that cannot change it."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio

from hsitune.pipeline.blend import Blend
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import refit
from hsitune.search.assembly import assemble
from hsitune.spec.plan import make_plan
from hsitune.training.context import Context
from tests.scenes import generate, write_scene

CUBE, _ = generate(noise=2.0)
MEMBERS = [{"model": "extra_trees"}, {"filter": "gaussian", "model": "shrunken_lda"}, {"model": "naive_bayes"}]


@pytest.fixture
def model(tmp_path):
    plan = make_plan(write_scene(tmp_path))
    (data,) = plan.training_sets(plan.splits)
    members = [refit(params, 1, data, Context(), Cache()) for params in MEMBERS]
    return replace(assemble(plan, data, members, Blend((0.4, 0.35, 0.25), (1.5, 1.0, 0.7), 1.3)), appearance=None)


@pytest.mark.parametrize(("power", "factors"), [(1.3, ()), (0.05, (1, 1.2, 0.9, 1)), (4, (200, 1, 0.01, 3))])
def test_the_map_is_that_of_every_member(model, monkeypatch, power, factors):
    model.blend = replace(model.blend, power=power, factors=factors)
    expected = model.ids(model.predict_proba(CUBE))
    forest, asked = model.members[0].model, []
    predict = forest.predict
    monkeypatch.setattr(forest, "predict", lambda *given: asked.append(len(given[1])) or predict(*given))
    assert (model.predict(CUBE) == expected).all()
    assert 0 < sum(asked) < expected.size


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_whatever_shows_a_probability_takes_every_member(model, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("field.hsimodel")
    np.save("noisy.npy", CUBE)
    found = model.predict_proba(CUBE)
    predict = "predict", "field.hsimodel", "noisy.npy", "-o", "map.npy"
    for option, expected in (("--probabilities", found[..., 0]), ("--confidence", found.max(-1))):
        assert cli(*predict, option, "more.tif").code == 0
        with rasterio.open("more.tif") as file:
            np.testing.assert_allclose(file.read(1), expected, atol=1e-5)
    assert cli(*predict, "--min-confidence", "0.8").code == 0
    assert ((np.load("map.npy") == 0) == (found.max(-1) < 0.8)).all()
