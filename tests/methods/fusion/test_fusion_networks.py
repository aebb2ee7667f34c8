import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import hsitune
from hsitune.methods import registry
from hsitune.methods.base import Shape
from hsitune.methods.fusion.hslinet import PointConv, Stream
from hsitune.methods.fusion.s2enet import Enhancement
from hsitune.methods.storage import dump_method, load_method
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import Validation
from hsitune.training.context import Context
from hsitune.training.loop import Training
from tests.lidar_scenes import generate_with_lidar
from tests.scenes import training_set

NARROW = {
    "hslinet": {"width": 8, "features": 8},
    "two_branch": {"width": 1 / 32},
    "endnet": {},
    "mdl_middle": {"width": 2},
    "mdl_cross": {"width": 2},
    "fusatnet": {"width": 1 / 64},
    "s2enet": {"width": 4},
}


def narrow(name, **params):
    return registry.find("model", name)(**NARROW[name] | params)


def built(name, **params):
    method = narrow(name, **params)
    method.module = method.build(Shape(6, 3, 1))
    return method, torch.rand(8, 7, method.patch, method.patch), torch.arange(8) % 3


@pytest.fixture(scope="module")
def data():
    cube, lidar, labels = generate_with_lidar()
    return training_set(cube, labels, 10, lidar=lidar)


@pytest.mark.parametrize(
    ("name", "params", "count"),
    [
        ("hslinet", {}, 4_823_601),
        ("hslinet", {"patch": 11}, 4_823_601),
        ("hslinet", {"width": 256, "features": 128}, 2_683_441),
        ("two_branch", {}, 5_613_327),
        ("two_branch", {"patch": 9}, 4_698_127),
        ("endnet", {}, 91_968),
        ("endnet", {"lidar": 21}, 92_628),
        ("mdl_middle", {}, 119_103),
        ("mdl_middle", {"lidar": 21}, 121_983),
        ("mdl_cross", {}, 120_383),
        ("mdl_cross", {"lidar": 21}, 123_263),
        ("fusatnet", {}, 38_083_599),
        ("s2enet", {}, 270_800),
        ("s2enet", {"patch": 9}, 270_832),
    ],
)
def test_parameter_counts_on_houston_are_the_originals(name, params, count):
    module = hsitune.create_network(name, bands=144, classes=15, **params)
    assert sum(weight.numel() for weight in module.parameters() if weight.requires_grad) == count


@pytest.mark.parametrize("name", NARROW)
def test_any_patch_and_channel_count_trains_every_weight(name):
    for patch, bands, lidar in ((1, 1, 1), (2, 2, 3), (3, 3, 0), (4, 0, 1), (8, 13, 2), (13, 14, 1)):
        method = narrow(name, patch=patch, sources="hsi" if not lidar else "all" if bands else "lidar")
        assert method.problem(Shape(max(bands, 1), 2, lidar)) is None
        method.module = method.build(Shape(bands, 2, lidar))
        patches = torch.rand(2, bands + lidar, patch, patch)
        method.loss(patches, torch.arange(2)).backward()
        assert all(weight.grad.isfinite().all() for weight in method.module.parameters())
        assert method.module.eval()(patches[:1]).shape == (1, 2)


@pytest.mark.parametrize("name", NARROW)
def test_a_scene_without_lidar_is_refused(name):
    for sources in ("all", "lidar"):
        with pytest.raises(hsitune.UserError, match=rf"{name}.*LiDAR.*data\.lidar"):
            hsitune.create_network(name, bands=10, classes=3, lidar=0, sources=sources)


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("sources", ["all", "hsi", "lidar"])
def test_a_network_reads_exactly_the_sources_that_it_is_given(name, sources, data):
    method, image, pixels = narrow(name, sources=sources, epochs=1, patch=3), data.image, data.pixels
    list(method.fit(image, pixels, 4, Context()))
    before = method.predict(image, pixels.rows, pixels.columns)
    for source, changed in (
        ("hsi", image.with_values(image.values + 1)),
        ("lidar", replace(image, lidar=image.lidar + 5)),
    ):
        same = np.array_equal(before, method.predict(changed, pixels.rows, pixels.columns))
        assert same == (sources not in ("all", source))


def test_weight_decay_has_the_gradient_of_the_papers_penalty():
    method, patches, labels = built("mdl_middle", optimizer="sgd", momentum=0.0, lr=1.0, weight_decay=0.1, epochs=1)
    for weight in method.module.parameters():
        weight.detach().add_(0.1)  # so that decaying a bias would show
    layers = [layer for layer in method.module.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    loss = method.loss(patches, labels) + 0.1 / 2 * sum(layer.weight.square().sum() for layer in layers)
    weights = list(method.module.parameters())
    expected = [
        weight.detach() - step for weight, step in zip(weights, torch.autograd.grad(loss, weights), strict=True)
    ]
    list(Training(method.module, lambda _: method.loss(patches, labels), 8, method.recipe, Context()))
    torch.testing.assert_close([weight.detach() for weight in weights], expected)


@pytest.mark.parametrize(
    ("name", "weight"), [("endnet", "hsi_weight"), ("endnet", "lidar_weight"), ("mdl_cross", "consistency")]
)
def test_each_extra_loss_term_adds_to_the_cross_entropy(name, weight):
    method, patches, labels = built(name)
    vars(method).update(hsi_weight=0, lidar_weight=0, consistency=0)
    plain = F.cross_entropy(method.module(patches), labels)
    torch.testing.assert_close(method.loss(patches, labels), plain)
    setattr(method, weight, 1)
    assert method.loss(patches, labels) > plain + 1e-4


@pytest.mark.parametrize("released", [True, False])
def test_hslinets_multiplied_out_stream_is_the_plain_one(released):
    stream, pixels, delta = Stream(7, 16, released, 0.3), torch.randn(3, 9, 7), torch.randn(16)
    gain, shift = torch.randn(2, 7)
    u = stream.project(pixels * gain + shift).mT
    if released:
        plain = stream.conv(u) + stream.matrix @ u + delta[:, None]
    else:
        plain = F.silu(stream.conv(u)) + (stream.matrix @ delta)[:, None]
    torch.testing.assert_close(stream(pixels, delta, gain, shift), plain.tanh().mean(2))


def test_hslinets_centre_tap_is_the_whole_convolution_of_one_pixel():
    conv, x = PointConv(4, 5, dilation=2), torch.randn(3, 4, 1, 1)
    torch.testing.assert_close(conv(x), nn.Conv2d.forward(conv, x))


@pytest.mark.parametrize("variant", ["released", "paper"])
def test_hslinets_switches_each_remove_their_part(variant):
    switches = "forward_stream", "reversed_stream", "spatial_block"
    outputs = []
    for off in ((), switches[:1], switches[1:2], switches[2:], switches[:2]):
        torch.manual_seed(0)
        method, patches, labels = built("hslinet", variant=variant, **dict.fromkeys(off, False))
        method.loss(patches, labels).backward()
        assert all(weight.grad.any() for weight in method.module.parameters() if weight.ndim > 1)
        layers = list(method.module.modules())
        assert sum(isinstance(layer, Stream) for layer in layers) == len(set(switches[:2]) - set(off))
        assert any(isinstance(layer, nn.Conv2d) for layer in layers) == ("spatial_block" not in off)
        outputs.append(method.module.eval()(patches))
    assert not torch.allclose(outputs[1], outputs[2])
    assert "at least one" in narrow("hslinet", **dict.fromkeys(switches, False)).problem(Shape(6, 3, 1))


@pytest.mark.parametrize("spatial", [True, False])
def test_s2enets_enhancement_is_the_product_with_the_affinity_matrix(spatial):
    block, features, other = Enhancement(6, 3 if spatial else 6, 16, spatial), *torch.randn(2, 5, 6, 4, 4)
    vector = nn.init.normal_(block.mix.weight)[0]
    own, gated = block.own(features).flatten(2), block.other(other).flatten(2)
    weights = (own.mT @ gated @ vector).view(5, 1, 4, 4) if spatial else (own @ gated.mT @ vector).view(5, 6, 1, 1)
    torch.testing.assert_close(block(features, other), features * weights)


def test_each_stage_of_two_branch_changes_only_its_part_and_leaves_a_trained_model(data):
    method, pixels = narrow("two_branch", epochs=6, patch=3, lr=1e-2), data.pixels
    changed, before = [], None
    for _ in method.fit(data.image, pixels, 4, Context()):
        now = {name: value.clone() for name, value in method.module.state_dict().items() if "stage_head" not in name}
        if before:
            changed.append({name.partition(".")[0] for name in now if not torch.equal(now[name], before[name])})
        before = now
        probabilities = method.predict(data.image, pixels.rows, pixels.columns)
        stored = load_method(dump_method(method)).predict(data.image, pixels.rows, pixels.columns)
        np.testing.assert_allclose(stored, probabilities, atol=1e-6)
        assert np.ptp(probabilities) > 0  # a stage's head starts at zero
    assert changed == [{"hsi"}, {"lidar"}, {"lidar"}, {"fusion"}, {"fusion"}]


@pytest.mark.parametrize("stop", [1, 2, 3, 5, 9])
def test_two_branch_resumes_in_any_stage_of_any_fold(stop):
    cube, lidar, labels = generate_with_lidar()
    params = {"model": "two_branch", "model.width": 1 / 32, "model.patch": 3, "model.epochs": 6}
    whole, resumed = (
        Validation(params, training_set(cube, labels, 6, 2, lidar), "oa", Context(), Cache()) for _ in range(2)
    )
    for progress in whole:
        if progress.step == stop:
            resumed.restore(copy.deepcopy(whole.snapshot()))
    list(resumed)
    assert resumed.progress.curves == whole.progress.curves
