"""The networks that run on kernels have one structure: the one that their `forward` states."""

import copy

import pytest
import torch
from torch import nn

from hsitune import create_network
from hsitune.kernels.packed.tensor import Packed
from hsitune.methods.selectors.ssanet_bs import Decoder

NETWORKS = {
    "amamnet": lambda: create_network("amamnet", 5, 3, patch=3, width=8, stem_width=4, dropout=0.0),
    "ssanet_bs": lambda: Decoder(4),
}


@pytest.fixture(params=NETWORKS)
def network(request):
    torch.manual_seed(0)
    return NETWORKS[request.param]()


def test_an_edit_to_any_modules_forward_acts_as_it_does_in_plain_torch(network):
    patches = torch.rand(6, 5, 3, 3)
    unedited = network(patches)
    for name in [name for name, part in network.named_modules() if not isinstance(part, nn.ModuleList)]:
        edited = copy.deepcopy(network)
        edited.get_submodule(name).register_forward_hook(lambda _, inputs, output: (3 * output + 1).sin())
        ours, plain = edited(patches), edited.double()(patches.double())  # float64 has no kernels
        assert not torch.allclose(ours, unedited, atol=1e-5), name
        assert torch.allclose(ours.double(), plain, atol=1e-3), name


@pytest.mark.parametrize(
    ("name", "last"), [("ssftt", "tokenizer.scores"), ("spectralformer", "layers.4"), ("s2mamba", "blocks.0.mixture")]
)
def test_the_batch_is_still_packed_after_the_last_costly_layer(name, last):
    network, outputs = create_network(name, 5, 3, patch=5), []
    network.get_submodule(last).register_forward_hook(lambda _, inputs, output: outputs.append(type(output)))
    network(torch.rand(6, 5, 5, 5))
    assert outputs == [Packed]


def test_every_layer_gets_its_kernel(network):
    """A function that has none would unpack the batch, and only the time would show it."""
    outputs = {}
    for name, part in network.named_modules():
        if name and not name.startswith("head"):
            part.register_forward_hook(lambda _, inputs, output, name=name: outputs.update({name: type(output)}))
    assert type(network(torch.rand(6, 5, 3, 3))) is torch.Tensor
    assert set(outputs.values()) == {Packed}, outputs
