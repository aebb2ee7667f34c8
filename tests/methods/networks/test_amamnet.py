import copy

import numpy as np
import pytest
import torch

from hsitune import create_network
from hsitune.data.image import Image, Pixels
from hsitune.methods.networks.amamnet import AMamNet
from hsitune.training.context import Context
from tests.methods.networks.plain_amamnet import PlainAMamNet
from tests.scenes import generate


def size(**settings):
    return sum(weight.numel() for weight in create_network("amamnet", **settings).parameters())


def outcome(network, patches):
    """Logits, gradients and running statistics."""
    network.zero_grad()
    logits = network(patches)
    (logits * torch.linspace(-1, 1, logits.numel()).view_as(logits).sin()).sum().backward()
    gradients = {f"gradient of {name}": weight.grad for name, weight in network.named_parameters()}
    return {"logits": logits.detach(), **gradients, **network.state_dict()}


def assert_same(ours, expected):
    for name, values in expected.items():
        error = (ours[name] - values).abs().max()
        assert error <= 1e-3 * values.abs().max() + 1e-5, name


def test_parameter_counts():
    counts = [size(bands=bands, classes=classes) for bands, classes in ((200, 16), (103, 9), (270, 9))]
    assert counts == [473_792, 202_416, 774_057]


def test_each_ablation_drops_its_own_weights():
    full = size(bands=200, classes=16)
    dropped = {part: full - size(bands=200, classes=16, **{part: False}) for part in ("mamba", "attention", "fusion")}
    assert dropped == {"mamba": 65_280, "attention": 12_288, "fusion": 9_280}
    assert full - size(bands=200, classes=16, stem="none") == 12_375 + 9 + 360_400
    assert size(bands=200, classes=16, stem="2d") == 507_208


@pytest.mark.parametrize(
    ("batch", "bands", "patch", "settings"),
    [
        (32, 20, 8, {}),
        (21, 13, 5, {"depth": 2}),
        (7, 1, 1, {"width": 12, "heads": 2, "state_size": 3, "stem_width": 4}),
        (3, 7, 13, {"width": 20, "heads": 5, "stem_width": 7}),
    ],
)
def test_matches_plain_pytorch(batch, bands, patch, settings):
    torch.manual_seed(0)
    ours = create_network("amamnet", bands, 5, patch=patch, dropout=0.0, **settings)
    plain = PlainAMamNet(bands, 5, patch, dropout=0.0, **settings).double()
    plain.load_state_dict(ours.state_dict())
    unfused = copy.deepcopy(ours).double()
    for training in (True, False):
        patches = torch.rand(batch, bands, patch, patch)
        expected = outcome(plain.train(training), patches.double())
        assert_same(outcome(ours.train(training), patches), expected)
        assert_same(outcome(unfused.train(training), patches.double()), expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"mamba": False, "stem": "2d"},
        {"attention": False, "stem": "separable"},
        {"fusion": False, "stem": "none"},
        {"mamba": False, "attention": False, "fusion": False},
    ],
)
@pytest.mark.parametrize(("bands", "patch"), [(3, 1), (6, 4)])
def test_ablations_match_their_unfused_forms(bands, patch, settings):
    torch.manual_seed(0)
    ours = create_network("amamnet", bands, 3, patch=patch, dropout=0.0, **settings)
    unfused, patches = copy.deepcopy(ours).double(), torch.rand(9, bands, patch, patch)
    assert_same(outcome(ours, patches), outcome(unfused, patches.double()))


def test_threads_change_nothing_but_rounding_and_repeat_exactly(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr("hsitune.kernels.threads.LEAST_STREAMED_BYTES", 0)
    monkeypatch.setattr("hsitune.kernels.packed.linear.LEAST_SPREAD", 0)
    network, patches, outcomes = create_network("amamnet", 11, 3, patch=4), torch.rand(40, 11, 4, 4), []
    for threads in (1, 3, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        torch.manual_seed(1)
        outcomes.append(outcome(copy.deepcopy(network), patches))
    assert_same(outcomes[1], outcomes[0])
    torch.testing.assert_close(outcomes[1], outcomes[2], rtol=0, atol=0)


def test_gradients_reach_the_input_when_asked_for():
    torch.manual_seed(0)
    network, patches = create_network("amamnet", 5, 3, patch=3).eval(), torch.rand(2, 5, 3, 3)
    gradients = []
    for kind in (torch.float32, torch.float64):
        inputs = patches.clone().to(kind).requires_grad_()
        gradients.append(torch.autograd.grad(network.to(kind)(inputs)[:, 0].sum(), inputs)[0].float())
    torch.testing.assert_close(*gradients)


def test_other_bands_are_refused():
    with pytest.raises(RuntimeError, match="channels"):
        create_network("amamnet", 5, 3, patch=3)(torch.rand(2, 6, 3, 3))


def test_a_short_run_predicts_well_however_the_pixels_are_batched():
    cube, labels = generate(size=(20, 20))
    image, pixels = Image.of(cube), Pixels.of(labels).indexed(np.unique(labels))
    model = AMamNet(patch=3, epochs=12, lr=3e-3)
    list(model.fit(image, pixels[np.arange(0, 400, 7)], 4, Context()))
    whole, some = model.predict(image, pixels.rows, pixels.columns), pixels[np.arange(5, 400, 37)]
    assert (whole.argmax(1) == pixels.labels).mean() > 0.85
    np.testing.assert_allclose(model.predict(image, some.rows, some.columns), whole[5::37], atol=1e-6)
