import numpy as np
import pytest
import torch

from hsitune.data.image import Pixels
from hsitune.data.patches import Patches
from hsitune.data.sensor import Sensor
from hsitune.methods import registry
from hsitune.methods.networks.amamnet import AMamNet
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model
from hsitune.pipeline.pipeline import Pipeline
from hsitune.pipeline.validation import Validation, refit
from hsitune.training.context import Context
from hsitune.training.loop import Recipe, Training
from tests.scenes import generate, training_set

NETWORK = {"model": "amamnet", "model.width": 16, "model.stem_width": 2, "model.epochs": 2, "model.patch": 3}


def fitted(params, cube, labels):
    data = training_set(cube, labels)
    sensor = Sensor(cube.shape[2], tuple(range(cube.shape[2])))
    pipeline = refit(params, 99, data, Context(), Cache())
    return Model.from_files(Model(sensor, tuple(data.classes.tolist()), [pipeline]).to_files())


@pytest.mark.parametrize("side", [1, 2, 5, 8])
def test_every_pixel_has_a_patch_with_itself_at_the_centre(side):
    values = np.arange(6 * 7 * 2, dtype=np.float32).reshape(6, 7, 2)
    patches = Patches(values, np.ones((6, 7), bool), side)
    every = Pixels.of(np.ones((6, 7), int))
    cut = patches.cut(patches.corners(every.rows, every.columns))
    assert cut.shape == (42, 2, side, side)
    assert np.array_equal(cut[:, :, side // 2, side // 2], values.reshape(42, 2))


def test_a_patch_mirrors_itself_over_the_edge_and_no_data():
    values, valid = np.arange(1, 26, dtype=np.float32).reshape(5, 5, 1), np.ones((5, 5), bool)
    valid[3, 2] = valid[3, 4] = valid[4, 3] = False
    patches = Patches(values, valid, 3)
    corner, among_holes = patches.cut(patches.corners(np.array([0, 3]), np.array([0, 3])))[:, 0].tolist()
    assert corner == [[7, 6, 7], [2, 1, 2], [7, 6, 7]]
    assert among_holes == [[13, 14, 15], [19, 19, 19], [23, 14, 25]]


@pytest.mark.parametrize("patch", [4, 7])
def test_the_map_is_whole_and_a_crop_agrees_inside(patch):
    cube, labels = generate((24, 24), field=6, noise=1.0)
    model = fitted(NETWORK | {"reduce": "mnf", "reduce.n_bands": 5, "model.patch": patch}, cube, labels)
    assert np.isin(model.predict(cube), [1, 2, 3, 4]).all()
    whole, crop = model.predict_proba(cube), model.predict_proba(cube[5:18, 3:20])
    np.testing.assert_allclose(crop[3:-3, 3:-3], whole[8:15, 6:17], atol=1e-4)


@pytest.mark.parametrize(("samples", "sizes"), [(65, [33, 32]), (20, [20]), (128, [64, 64])])
def test_an_epoch_uses_every_sample_and_never_one_alone(samples, sizes):
    module, batches = torch.nn.Linear(1, 1), []

    def loss(batch):
        batches.append(batch)
        return module.weight.sum()

    list(Training(module, loss, samples, Recipe(1, 64, 0.1), Context()))
    assert [len(batch) for batch in batches] == sizes
    assert sorted(torch.cat(batches).tolist()) == list(range(samples))


def test_warm_up_and_decay_scale_with_the_run():
    recipe = Recipe(1, 64, 1.0, schedule="cosine", warmup=0.1)
    for steps in (100, 1000):
        rates = [recipe.rate(step, steps) for step in range(steps)]
        assert rates.index(max(rates)) == steps // 10 - 1
        assert rates[steps * 55 // 100] == pytest.approx(0.5)
        assert rates[-1] < 1e-3


def test_score_and_weights_come_from_the_peak_of_the_curve(monkeypatch):
    data = training_set(*generate(), per_class=25)
    params = NETWORK | {"model.epochs": 5}
    hits = iter([5, 20, 12, 20, 8])  # of 20: the peak is tied, and then the curve falls

    def scripted(self, image, rows, columns):
        guesses = np.where(np.arange(20) < next(hits), data.truth, (data.truth + 1) % 4)
        return np.eye(4, dtype=np.float32)[guesses]

    with monkeypatch.context() as patch:
        patch.setattr(AMamNet, "predict", scripted)
        *_, progress = Validation(params, data, "oa", Context(), Cache())
    assert (progress.epoch, progress.scores["oa"], progress.curves["oa"][-1]) == (4, 1.0, 0.4)

    stopped = refit(params, progress.epoch, data, Context(), Cache()).model
    model = Pipeline.of(params).model
    weights = [model.state()["module.embed.weight"].copy() for _ in model.fit(data.image, data.pixels, 4, Context())]
    assert [np.array_equal(each, stopped.state()["module.embed.weight"]) for each in weights] == [0, 0, 0, 1, 0]


def test_one_reducer_fit_serves_every_band_count(monkeypatch):
    selector, calls = registry.find("reduce", "ssanet_bs"), []
    score = selector.score
    monkeypatch.setattr(selector, "score", lambda *arguments: calls.append(1) or score(*arguments))
    data, cache = training_set(*generate()), Cache()
    for bands, sparsity in ((3, 0.1), (5, 0.1), (5, 0.01)):
        reducer = {"reduce": "ssanet_bs", "reduce.width": 2, "reduce.epochs": 1, "reduce.sparsity": sparsity}
        pipeline = Pipeline.of(reducer | {"reduce.n_bands": bands, "model": "knn"})
        assert pipeline.prepare(data, data.pixels, Context(), cache).bands == bands
    assert len(calls) == 2
