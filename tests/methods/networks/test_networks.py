import copy

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import hsitune
from hsitune.data.image import Pixels
from hsitune.errors import UserError
from hsitune.methods import registry
from hsitune.methods.networks.layers.stochastic_depth import add_branch
from tests.methods.networks.plain_networks import PLAIN

# Bands, patch and the count of the original's parameters that are in use, for 16 classes.
PUBLISHED = {
    "ablstm": (200, 9, 1_577_508),
    "hybridsn": (30, 25, 5_122_176),
    "spectralformer": (200, 7, 355_577),
    "hit": (200, 15, 51_231_305),
    "ssftt": (30, 13, 153_224),
    "hyper_es2t": (200, 8, 12_669_766),
    "morphformer": (200, 11, 277_552),
    "smesc": (200, 15, 563_818),
    "dbctnet": (200, 9, 30_304),
    "hsimamba": (200, 7, 6_074_272),
    "s2mamba": (200, 7, 118_632),
}
NAMES = [*PUBLISHED, "cnn", "lstm", "fcn"]
SMALL = {"hit": {"early_depth": 2, "depth": 2, "width": 64}, "hslinet": {"width": 32, "scale_matrices": True}}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_defaults_have_the_published_size(name):
    bands, patch, count = PUBLISHED[name]
    assert registry.find("model", name)().patch == patch
    with torch.device("meta"):
        module = hsitune.create_network(name, bands=bands, classes=16)
    assert sum(weight.numel() for weight in module.parameters()) == count


def train_once(name, bands, lidar=0, **params):
    module = hsitune.create_network(name, bands, 3, lidar, **SMALL.get(name, {}) | params)
    logits = module(torch.rand(2, bands + lidar, params["patch"], params["patch"]))
    assert logits.shape == (2, 3)
    F.cross_entropy(logits, torch.tensor([0, 2])).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in module.parameters())


@pytest.mark.parametrize("name", NAMES)
def test_every_weight_trains_at_the_least_sizes_and_at_an_even_patch_with_lidar(name):
    method = registry.find("model", name)
    train_once(name, method.min_bands, patch=method.min_patch)
    train_once(name, 18, lidar=1, patch=10)


@pytest.mark.parametrize("name", NAMES)
def test_the_ends_of_the_default_space_train(name):
    space = registry.find("model", name).default_space()
    for end in (0, -1):
        train_once(name, 17, **{key: domain.extremes[end] for key, domain in space.items()} | SMALL.get(name, {}))


@pytest.mark.parametrize(
    ("name", "bands", "params", "cause"),
    [
        ("hybridsn", 12, {}, "at least 13 bands"),
        ("hybridsn", 30, {"patch": 8}, "patch of at least 9"),
        ("spectralformer", 30, {"group": 4}, "must be odd"),
        ("spectralformer", 5, {"group": 7}, "its 5 bands"),
        ("ssftt", 30, {"heads": 5}, "its 5 heads"),
        ("hyper_es2t", 30, {"width": 2, "heads": 2}, "at least 4"),
        ("morphformer", 30, {"tokens": 7}, "even number"),
        ("dbctnet", 30, {"width": 10}, "divide by 4"),
    ],
)
def test_an_impossible_setting_is_refused_before_it_is_built(name, bands, params, cause):
    with pytest.raises(UserError, match=cause):
        hsitune.create_network(name, bands, 3, **params)


@pytest.mark.parametrize("name", PLAIN)
def test_values_and_gradients_are_those_of_the_plain_form(name):
    torch.manual_seed(0)
    settings = {"hit": {"drop_path": 0.0}, "hyper_es2t": {}}.get(name, {"dropout": 0.0})
    fast = hsitune.create_network(name, 22 - (name == "hslinet"), 5, patch=9, **SMALL.get(name, {}) | settings)
    with torch.no_grad():
        for weight in fast.parameters():  # those that start at zero would hide mistakes
            weight.add_(0.05 * torch.randn_like(weight))
    plain, patches, direction = copy.deepcopy(fast), torch.randn(6, 22, 9, 9), torch.randn(6, 5)
    ours, theirs = fast(patches), PLAIN[name](plain, patches)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)
    ours.backward(direction)
    theirs.backward(direction)
    floor = 1e-5 * max(weight.grad.norm() for weight in plain.parameters())
    for (key, weight), reference in zip(fast.named_parameters(), plain.parameters(), strict=True):
        assert (weight.grad - reference.grad).norm() <= 5e-3 * reference.grad.norm() + floor, key
    with torch.no_grad():
        torch.testing.assert_close(
            fast.eval()(patches[:1]), PLAIN[name](plain.eval(), patches[:1]), atol=1e-4, rtol=1e-3
        )


def test_a_branch_that_is_spared_the_dropped_samples_gives_the_same_sum():
    x, outcomes = torch.randn(20, 3, 2, requires_grad=True), []
    for spare in (False, True):
        torch.manual_seed(0)
        y = add_branch(x, torch.sin, 0.4, spare)
        outcomes.append([y, *torch.autograd.grad(y.square().sum(), x)])
    torch.testing.assert_close(*outcomes)


def test_smesc_grows_its_patch_in_each_round_and_ends_on_the_whole_one():
    smesc = registry.find("model", "smesc")
    assert [15 - 2 * smesc().margin(epoch) for epoch in range(0, 1800, 100)] == [5, 7, 9, 11, 13, 15] * 3
    assert smesc(epochs=4).margin(3) == 0
    assert {smesc(rounds=0).margin(epoch) for epoch in range(1800)} == {0}


def test_dbctnet_weighs_rare_classes_and_doubtful_pixels_more():
    method = registry.find("model", "dbctnet")(focus=2.0)
    method.module = torch.nn.Identity()
    next(method.phases(Pixels(np.zeros(4), np.zeros(4), np.array([0, 0, 0, 2]))))
    logits = torch.tensor([[0.5, 0.25, 0.25], [0.5, 0.25, 0.25]]).log()
    expected = (2 / 3 * 0.5**2 * np.log(2) + 2 * 0.75**2 * np.log(4)) / 2
    assert method.loss(logits, torch.tensor([0, 2])).item() == pytest.approx(expected)


def test_the_backward_spectral_scan_of_s2mamba_runs_backward():
    scans = hsitune.create_network("s2mamba", 5, 2, patch=3).blocks[0].spectral.scans
    scans.backwards, x = scans.forwards, torch.randn(2, 9, 128)
    torch.testing.assert_close(scans(x.flip(2)), scans(x).flip(2))


def test_the_lstm_ends_on_the_labelled_pixel_or_reads_bands():
    assert hsitune.create_network("lstm", 5, 2, patch=4).order[-1] == 2 * 4 + 2
    train_once("lstm", 7, patch=1, sequence="bands")
