import pytest
import torch

from hsitune.methods.networks.layers.volumes import NarrowConv3d


@pytest.mark.parametrize(("inputs", "side", "patch"), [(1, 1, 8), (9, 3, 1), (3, 5, 2), (4, 5, 7)])
def test_the_form_for_gpus_is_the_same_convolution(inputs, side, patch):
    conv = NarrowConv3d(inputs, 5, side).double()
    volume = torch.randn(2, inputs, 6, patch, patch, dtype=torch.float64, requires_grad=True)
    outputs = conv.folded(volume), conv(volume)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), (volume, conv.weight)) for each in outputs))
