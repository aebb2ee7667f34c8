import pytest
import torch
from torch import nn

import hsitune
from hsitune.methods import plugins, registry
from hsitune.methods.base import Shape
from hsitune.methods.conformance import check_method


def smallest(method):
    """The low end of each size that the method's own space searches, where that can run."""
    params = {"patch": max(5, method.min_patch)} if hasattr(method, "min_patch") else {}
    for name, domain in method.default_space().items():
        if name not in ("patch", "epochs", "n_bands") and type(domain.extremes[0]) is int:
            trial = params | {name: min(domain.extremes)}
            params = params if method(**trial).problem(Shape(103, 2, 1)) else trial
    return params | SMALL.get(method.name, {})


SMALL = {
    "darecnet_bs": {"samples": 16},
    "bsnet_conv": {"samples": 32},
    "grsc": {"regions": 8},
    "sopsrl": {"samples": 60},
    "fusatnet": {"width": 0.03125},
    "two_branch": {"width": 0.125, "epochs": 3},
}


@pytest.mark.parametrize("method", registry.methods(), ids=lambda method: f"{method.stage}-{method.name}")
def test_every_method_conforms(method):
    assert check_method(method, **smallest(method)) == []


class BatchMates(nn.Module):
    def __init__(self, bands, classes):
        super().__init__()
        self.head = nn.Linear(bands, classes)

    def forward(self, patches):
        spectra = patches.mean((2, 3))
        return self.head(spectra - spectra.mean(0))


class Forgetful(BatchMates):
    def __init__(self, bands, classes):
        super().__init__(bands, classes)
        self.offset = torch.randn(classes)

    def forward(self, patches):
        return self.head(patches.mean((2, 3))) + self.offset


class FixedBands(Forgetful):
    def __init__(self, bands, classes):
        super().__init__(200, classes)


@pytest.mark.parametrize(
    ("module", "fault"),
    [(BatchMates, "alone differs"), (Forgetful, "after saving and loading"), (FixedBands, "raised RuntimeError")],
)
def test_the_check_names_a_plugins_fault(module, fault, monkeypatch):
    monkeypatch.setattr(plugins, "active", {})
    hsitune.register(module, name="faulty")
    assert fault in " ".join(hsitune.check_method("faulty"))
