import numpy as np
import psutil
import pytest
from torch.nn.modules.module import register_module_forward_pre_hook

from hsitune.data.image import Image, Pixels
from hsitune.data.training_set import TrainingSet
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import refit
from hsitune.spec import affordable
from hsitune.spec.plan import make_plan
from hsitune.training.context import Context
from tests.fitted import accuracy, fit_model
from tests.scenes import write_scene

SPACE = {"filter": {"gaussian": {"sigma": [1, 2]}}, "model": {"knn": {}, "cnn": {"patch": [3, 6]}}}


@pytest.fixture
def large(monkeypatch, tmp_path):
    """A spec whose scene counts as large, and has room for windows of 10,000 pixels in all."""
    monkeypatch.setattr("hsitune.data.windows.WHOLE_BYTES", 0)
    monkeypatch.setattr("hsitune.data.windows.PACKED_BYTES", 10_000 * 4 * 12)
    monkeypatch.setattr("hsitune.data.windows.SAMPLE_GRID", 4)
    return write_scene(tmp_path, SPACE, size=(240, 200), field=20)


def windows(image, pixels, margin):
    layers = np.pad(np.dstack([image.values, image.lidar, image.valid]), [(margin, margin)] * 2 + [(0, 0)])
    return np.lib.stride_tricks.sliding_window_view(layers, (2 * margin + 1,) * 2, (0, 1))[pixels.rows, pixels.columns]


def test_packed_windows_equal_the_scenes_own_even_in_its_corners(large, tmp_path):
    labels = np.zeros((240, 200), int)
    labels[:3, :3], labels[-3:, -3:], labels[100:104, :30], labels[30:60, 90:92] = 1, 2, 3, 4
    np.save(tmp_path / "labels.npy", labels)
    np.save(tmp_path / "lidar.npy", np.random.default_rng(0).random((240, 200)))
    large["data"]["lidar"] = str(tmp_path / "lidar.npy")
    plan = make_plan(large, ["split.train=8", "search.repeats=2"])
    assert plan.space.widest == 9 + 6 - 1
    whole = plan.survey.sensor.read(plan.scene)
    for split, data in zip(plan.splits, plan.training_sets(plan.splits), strict=True):
        assert len(data.pixels) == 32
        assert data.image.valid.size < whole.valid.size / 5
        assert (windows(data.image, data.pixels, 7) == windows(whole, split.train, 7)).all()


@pytest.mark.parametrize("split", [{"folds": 3, "gap": 14}, {"protocol": "fraction", "train": 0.1}])
def test_too_many_windows_are_thinned_and_the_plan_says_so(large, split, monkeypatch):
    monkeypatch.setattr("hsitune.data.windows.PACKED_BYTES", 20_000 * 4 * 12)
    plan = make_plan(large | {"split": split}, ["search.final_fit=all"])
    (thinned,), (data,) = plan.splits, plan.training_sets(plan.splits)
    assert any(f"thinned at random to {len(thinned.train):,}" in note for note in plan.notes)
    assert (data.classes[data.truth] == thinned.validation.labels).all()
    assert set(thinned.validation.labels) == {1, 2, 3, 4}
    everything = plan.every_label()
    assert any(f"takes {len(everything.pixels):,} of the 48,000" in note for note in plan.notes)
    assert max(data.image.valid.size, everything.image.valid.size) < 30_000
    params = {"reduce": "mnf", "reduce.n_bands": 3, "filter": "gaussian", "filter.sigma": 1.0, "model": "naive_bayes"}
    assert accuracy(fit_model(plan, params), plan) > 0.9


def test_auto_narrows_its_windows_before_it_gives_up_training_pixels(large):
    plan = make_plan(large | {"space": "auto"}, ["split.train=10"])
    assert len(plan.splits[0].train) == 40
    assert 11 <= plan.space.widest < 20
    assert any(f"windows up to {plan.space.widest} pixels" in note for note in plan.notes)


def test_more_pixels_than_an_svm_can_fit_are_thinned_but_a_rare_class_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(affordable, "MOST_BY_DEFAULT", 2000)
    spec = write_scene(tmp_path, size=(120, 120), field=20) | {"split": {"gap": 2}}
    labels = np.load(tmp_path / "labels.npy")
    labels[:2, :2] = 9
    np.save(tmp_path / "labels.npy", labels)
    train = make_plan(spec).splits[0].train
    assert 2000 <= len(train) < 2200
    assert np.count_nonzero(train.labels == 9) == 4


def test_memory_stays_near_the_cubes_size_at_patch_25():
    """The cube takes 85 MB, and its 2,500 patches would take 644 MB at once."""
    image = Image.of(np.random.default_rng(0).random((610, 340, 103), np.float32))
    pixels = Pixels(*image.sample(2500), np.arange(2500) % 2)
    params = {"model": "cnn", "model.patch": 25, "model.epochs": 1, "model.width": 2, "model.depth": 1}
    process, used = psutil.Process(), []

    def train_and_predict(pixels):
        model = refit(
            params, 1, TrainingSet(image, "wide", pixels, np.array([1, 2]), ()), Context(0, "cpu"), Cache()
        ).model
        model.predict(image, pixels.rows, pixels.columns)

    train_and_predict(pixels[np.arange(4)])  # whatever is imported on first use
    before = process.memory_info().rss
    with register_module_forward_pre_hook(lambda *_: used.append(process.memory_info().rss)):
        train_and_predict(pixels)
    assert max(used) - before < 4 * image.values.nbytes


def test_slow_networks_are_warned_of_on_a_large_scene(tmp_path, monkeypatch):
    def warnings(model):
        return [note for note in make_plan(write_scene(tmp_path, {"model": model})).notes if "to map" in note]

    assert not warnings("cnn")
    monkeypatch.setattr("hsitune.spec.affordable.SLOW_PIXELS", 1600)
    assert "cnn may take long to map the scene's 1,600 pixels" in warnings(["cnn", "svm"])[0]
    assert not warnings(["fcn", "svm"])
