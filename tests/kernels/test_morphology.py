import pytest
import torch

from hsitune.kernels.morphology import dilate, reference_dilate


@pytest.mark.parametrize(("samples", "side"), [(1, 1), (3, 3), (17, 5)])
@pytest.mark.parametrize("tied", [False, True])
def test_values_and_gradients_are_those_of_the_reference(samples, side, tied):
    torch.manual_seed(0)
    x, offsets = torch.randn(samples, 4, 6, 7) - 1, torch.randn(5, 4, side, side)
    inputs = [(part.round() if tied else part).requires_grad_() for part in (x, offsets)]
    ours, theirs = dilate(*inputs), reference_dilate(*inputs)
    assert torch.equal(ours, theirs)
    direction = torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, direction) for y in (ours, theirs)))
