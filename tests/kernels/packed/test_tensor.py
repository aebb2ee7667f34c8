"""A packed batch gives what torch gives, whatever is done to it."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from hsitune.kernels.packed.entry import packed
from hsitune.kernels.tokens import as_map, as_tokens, leading


def changed_in_place(net, x):
    y = net.norm(x)
    F.relu(y, inplace=True)
    y = net.norm(y)
    y[:, 0].zero_()
    return F.relu(y)


def looked_at(net, x):
    y = net.norm(x)
    with torch.no_grad():
        y.max()
    return y


def used_twice(net, x):
    y = net.norm(x)
    return F.relu(F.prelu(y, net.slope.weight)) + y


USES = {
    "changed in place": changed_in_place,
    "looked at without gradients": looked_at,
    "a norm used twice": used_twice,
    "a norm never used": lambda net, x: (net.norm(x), x)[1],
    "a scaled volume by itself": lambda net, x: net.scale(x[:, None]),
    "a scaled volume with its gradient": lambda net, x: net.volume_norm(net.scale(net.norm(x)[:, None])),
    "a shifted volume by itself": lambda net, x: net.shift(x[:, None]).flatten(1, 2),
    "a convolution with no padding": lambda net, x: net.norm(net.dense(x)),
    "a convolution with no kernel": lambda net, x: net.norm(F.conv2d(x, net.dense.weight, stride=2, padding=1)),
    "a narrow volume with no padding": lambda net, x: F.conv3d(x[:, None], net.shift.weight.repeat(2, 1, 1, 1, 1)),
    "transposed": lambda net, x: net.linear(as_tokens(net.norm(x).mT)).mT.contiguous().roll(-3, 1),
    "mixed tokens": lambda net, x: net.linear(leading(net.linear(as_tokens(x)), 4).mT).mT,
    "a product": lambda net, x: (y := net.linear(as_tokens(x))).mT.softmax(2) @ torch.cat([y, y.chunk(4, -1)[0]], 2),
    "a thin product": lambda net, x: leading(net.linear(as_tokens(x)), 3) @ as_tokens(x).mT,
    "joined tokens": lambda net, x: torch.cat([net.linear.bias.expand(11, 1, 4), as_tokens(x)], 1),
    "joined features": lambda net, x: torch.cat([as_tokens(x), net.linear(as_tokens(x))], 2),
    "with weights of each token": lambda net, x: leading(as_tokens(x), 4) * net.linear.weight + net.linear.bias,
    "with weights of each sample": lambda net, x: as_tokens(x) * (net.slope.weight * torch.arange(11.0).view(-1, 1, 1)),
    "broadcast to more": lambda net, x: leading(as_tokens(x), 1) * net.linear.weight,
    "a strided convolution": lambda net, x: F.conv3d(x[:, None], net.shift.weight, stride=2, padding=1),
    "a linear layer over columns": lambda net, x: net.linear(x),
    "a linear layer over features": lambda net, x: as_map(net.linear(as_tokens(x))),
    "with plain tensors": lambda net, x: torch.ones(x.shape[1:]) + 2 * x + net.slope.weight,
    "broadcast": lambda net, x: as_tokens(x) + as_tokens(x).split([1, 3], -1)[0],
    "joined": lambda net, x: torch.cat([x, F.silu(x)], 1),
    "another pool": lambda net, x: F.max_pool3d(x[:, None], 2),
    "another flip": lambda net, x: as_tokens(x).flip(2),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_values_gradients_and_statistics_are_torchs(use):
    torch.manual_seed(0)
    layers = {"norm": nn.BatchNorm2d(4), "volume_norm": nn.BatchNorm3d(4), "slope": nn.PReLU()}
    layers |= {"scale": nn.Conv3d(1, 4, 1, bias=False), "shift": nn.Conv3d(1, 4, 3, padding=1)}
    layers |= {"dense": nn.Conv2d(4, 4, 3), "linear": nn.Linear(4, 4)}
    maps, outcomes = torch.randn(11, 4, 4, 4), []
    for x in (packed(maps.clone()), maps):
        net = nn.ModuleDict(copy.deepcopy(layers))
        y = use(net, x)
        shape, values = y.shape, y.sin()
        if values.requires_grad:
            values.sum().backward()
        outcomes.append([list(shape), values, [weight.grad for weight in net.parameters()], net.state_dict()])
    torch.testing.assert_close(*outcomes, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "use",
    [
        nn.Conv2d(5, 5, 1),
        nn.Conv2d(5, 5, 3, padding=1, groups=5),
        nn.Conv2d(4, 4, 1).double(),
        nn.BatchNorm2d(5),
        nn.Conv2d(4, 4, 3),
        lambda x: as_tokens(x) @ torch.cat([as_tokens(x)] * 2, 1),
        lambda x: nn.Conv3d(1, 4, 3)(x[:, None]),
        lambda x: as_tokens(x) + torch.ones(2, 4, 4),
        lambda x: torch.cat([as_tokens(x), torch.ones(2, 1, 4)], 1),
        lambda x: nn.Conv3d(2, 4, 3, padding=1)(x[:, None]),
        lambda x: nn.Linear(5, 5)(as_tokens(x)),
        lambda x: nn.LayerNorm(5)(as_tokens(x)),
    ],
)
def test_weights_that_do_not_fit_never_reach_a_kernel(use):
    with pytest.raises(RuntimeError):
        use(packed(torch.randn(3, 4, 2, 2)))
