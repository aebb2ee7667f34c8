"""Each kernel on a packed batch against torch in float64. NUMBA_CPU_FEATURES=+avx2,+fma tries the narrow vectors."""

import copy
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from hsitune.kernels.packed import first_conv
from hsitune.kernels.packed.activations import gated, gelu, silu
from hsitune.kernels.packed.attention import attention
from hsitune.kernels.packed.batch_norm import Standardised, batch_norm
from hsitune.kernels.packed.conv2d import conv2d
from hsitune.kernels.packed.conv3d import conv3d
from hsitune.kernels.packed.depthwise import depthwise
from hsitune.kernels.packed.dropout import dropout
from hsitune.kernels.packed.layer_norm import layer_norm
from hsitune.kernels.packed.layout import pack, unpack
from hsitune.kernels.packed.linear import linear
from hsitune.kernels.packed.long_attention import long_attention
from hsitune.kernels.packed.max_pool import max_pool3d
from hsitune.kernels.packed.pixel_mean import pixel_mean
from hsitune.kernels.threads import spread


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def compare(fast, plain, x, *weights):
    """`x` is a batch of maps, or of volumes; `fast` gets it packed."""

    def packed(x, *weights):
        y = fast(pack(x.flatten(1, -3)).unflatten(0, x.shape[1:-2]), *weights)
        return unpack(y.flatten(0, -5), len(x)).unflatten(1, y.shape[:-4])

    results = []
    for function, kind in ((packed, torch.float32), (plain, torch.float64)):
        inputs = [part.clone().to(kind).requires_grad_() for part in (x, *weights)]
        y = function(*inputs)
        dy = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(kind)
        results.append([y, *torch.autograd.grad(y, inputs, dy)])
    for ours, expected in zip(*results, strict=True):
        torch.testing.assert_close(ours.double(), expected, rtol=2e-5, atol=2e-5 * expected.abs().max().item())


@pytest.mark.parametrize("side", [3, 5])
@pytest.mark.parametrize(
    ("shape", "outputs"), [((19, 9, 13, 7, 6), 9), ((1, 1, 1, 1, 1), 4), ((33, 17, 5, 2, 3), 1), ((3, 3, 7, 1, 30), 16)]
)
def test_conv3d(shape, outputs, side):
    weight = torch.randn(outputs, shape[1], side, side, side)
    compare(conv3d, lambda x, w: F.conv3d(x, w, padding="same"), torch.randn(shape), weight)


@pytest.mark.parametrize(("shape", "outputs"), [((19, 70, 11, 11), 9), ((1, 1, 3, 3), 1), ((33, 8, 4, 9), 16)])
def test_conv2d(shape, outputs):
    compare(conv2d, F.conv2d, torch.randn(shape), torch.randn(outputs, shape[1], 3, 3))


@pytest.mark.parametrize(("shape", "outputs"), [((19, 6, 4, 9), 16), ((1, 3, 3, 5), 8)])
def test_first_conv(shape, outputs):
    x, weight = torch.randn(shape), torch.randn(outputs, 1, 3, 3, 3)
    compare(  # the volume takes no gradient
        lambda x, w: first_conv.convolve(x[None].detach(), w) + 0 * x.sum(),
        lambda x, w: F.conv3d(x[:, None].detach(), w) + 0 * x.sum(),
        x,
        weight,
    )


@pytest.mark.parametrize(
    ("shape", "outputs"), [((1, 1, 1, 1), 1), ((37, 5, 7, 7), 19), ((5, 3000, 2, 2), 3), ((17, 8, 9, 8), 64)]
)
def test_linear(shape, outputs):
    x, weight = torch.randn(shape), torch.randn(outputs, shape[1], 1, 1)
    compare(linear, F.conv2d, x, weight)
    compare(linear, F.conv2d, x, weight, torch.randn(outputs))


@pytest.mark.parametrize(("taps", "top", "left"), [((3, 3), 1, 1), ((1, 4), 0, 3), ((1, 4), 0, 0)])
@pytest.mark.parametrize("size", [(5, 7), (1, 2)])
def test_depthwise(size, taps, top, left):
    def plain(x, weight, bias):
        return F.conv2d(F.pad(x, (left, taps[1] - 1 - left, top, taps[0] - 1 - top)), weight[:, None], bias, groups=3)

    inputs = torch.randn(19, 3, *size), torch.randn(3, *taps), torch.randn(3)
    compare(lambda *inputs: depthwise(*inputs, top, left), plain, *inputs)


@pytest.mark.parametrize(("heads", "features", "size"), [(4, 16, (3, 4)), (3, 5, (5, 5)), (1, 1, (1, 2))])
def test_attention(heads, features, size):
    def plain(x):
        q, k, v = x.flatten(2).unflatten(1, (3, heads, features)).mT.unbind(1)
        return F.scaled_dot_product_attention(q, k, v).mT.reshape(len(x), -1, *size)

    compare(lambda x: attention(x, heads), plain, 3 * torch.randn(18, 3 * heads * features, *size))


@pytest.mark.parametrize(
    ("heads", "features", "tokens", "queries"), [(2, 16, 137, 137), (3, 5, 32, 32), (2, 9, 41, 1), (1, 1, 2, 1)]
)
def test_long_attention(heads, features, tokens, queries):
    def plain(x):
        q, k, v = x[:, :, 0].unflatten(1, (3, heads, features)).mT.unbind(1)
        return F.scaled_dot_product_attention(q[:, :, :queries], k, v).mT.reshape(len(x), -1, 1, queries)

    x = 2 * torch.randn(18, 3 * heads * features, 1, tokens)
    compare(lambda x: long_attention(x[:, :, 0], heads, queries)[:, :, None], plain, x)


def test_layer_norm():
    def plain(x, gain, bias):
        return F.layer_norm(x.movedim(1, 3), [7], gain, bias).movedim(3, 1)

    compare(partial(layer_norm, eps=1e-5), plain, 5 + torch.randn(19, 7, 3, 2), *torch.randn(2, 7))


@pytest.mark.parametrize("training", [True, False])
def test_batch_norm(training):
    ours = nn.BatchNorm3d(3).train(training)
    for values in (ours.weight, ours.bias, ours.running_mean, ours.running_var):
        nn.init.uniform_(values, 0.5, 2)
    theirs = copy.deepcopy(ours).double()

    def fast(x, slope, offset):
        x = Standardised(19, ours.running_mean, ours.running_var, training, ours.momentum, ours.eps, x, offset)
        return batch_norm(x, ours.weight, ours.bias, slope) + offset.view(3, 1, 1, 1, 1, 1)

    def plain(x, slope, offset):
        return F.prelu(theirs(x + offset.view(3, 1, 1, 1)), slope) + offset.view(3, 1, 1, 1)

    compare(fast, plain, 20 * training + torch.randn(19, 3, 5, 2, 3), torch.tensor([0.3]), torch.randn(3))
    statistics = [(norm.running_mean, norm.running_var) for norm in (ours, theirs)]
    torch.testing.assert_close(*statistics, check_dtype=False, rtol=1e-5, atol=1e-5)


def test_max_pool_routes_ties_as_torch_does():
    for shape in ((19, 3, 6, 4, 5), (2, 2, 1, 1, 2)):
        x = torch.randint(4, shape).float()
        compare(lambda x: max_pool3d(x[:1], x[1:]), lambda x: F.max_pool3d(F.pad(x, [1] * 6, value=-1), 3, 1), x)


@pytest.mark.parametrize("scale", [1, 200])
def test_activations(scale):
    x = scale * torch.randn(17, 4, 5, 5)
    compare(silu, F.silu, x)
    compare(gelu, F.gelu, x)
    compare(lambda x: gated(x[:2], x[2:]), lambda x: x[:, :2] * F.silu(x[:, 2:]), x)


@pytest.mark.parametrize("rate", [0, 0.1, 0.5, 0.95])
def test_pixel_mean_drops_at_its_rate(rate):
    x = torch.rand(61, 64, 8, 7, requires_grad=True)
    means = pixel_mean(pack(x), rate)[:61]
    (weights,) = torch.autograd.grad(means.sum(), x)
    assert (weights == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    assert weights.max().item() == pytest.approx(1 / 56 / (1 - rate))
    torch.testing.assert_close(means, (x * weights).sum((2, 3)))


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.95])
def test_dropout_draws_independently_at_its_rate_and_follows_torchs_seed(rate):
    x = torch.ones(64, 4, 50, 16, requires_grad=True)
    torch.manual_seed(1)
    first, second = dropout(x, rate), dropout(x, rate)
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (first == 0).float().mean().item() == pytest.approx(rate, abs=0.005)
    draws = torch.stack([first, second, *(first.roll(1, axis) for axis in range(4))]).detach().flatten(1)
    torch.testing.assert_close(draws.corrcoef(), torch.eye(6), atol=0.01, rtol=0)
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], first)
    torch.manual_seed(1)
    assert torch.equal(dropout(x, rate), first)


def test_threads_cover_the_range_and_pass_errors_on(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert spread(range, 7) == [range(2), range(2, 4), range(4, 7)]
    with pytest.raises(ZeroDivisionError):
        spread(lambda start, stop: 1 / (stop - 7), 7)
