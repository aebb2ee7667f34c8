import pytest
import torch
from torch.nn import functional as F

from hsitune.methods.networks.layers.linear import linear


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(300, 64, 200), (300, 200, 64), (20, 300, 400), (2, 3, 4)])
@pytest.mark.parametrize("strided", [False, True])
def test_values_and_gradients_are_those_of_torch(rows, inputs, outputs, strided, monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("needs a torch built with oneDNN")
    monkeypatch.setattr("hsitune.methods.networks.layers.linear._ONEDNN", True)  # on any processor
    torch.manual_seed(0)
    x, weight, bias = (
        (torch.randn(*size, 2)[..., 0] if strided else torch.randn(size)).requires_grad_()
        for size in ((2, rows, inputs), (outputs, inputs), (outputs,))
    )
    direction = torch.randn(2, outputs, rows).mT
    ours, theirs = (
        (y := form(x, weight, bias), torch.autograd.grad(y, (x, weight, bias), direction))
        for form in (linear, F.linear)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-4)
