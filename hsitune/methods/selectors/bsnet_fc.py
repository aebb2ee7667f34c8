from torch import nn

from hsitune.methods.parameters import Range
from hsitune.methods.registry import register
from hsitune.methods.selectors.shared.bsnet import NORM_EPSILON, BSNet, BSNetModule


def block(inputs: int, outputs: int, activation: type[nn.Module] = nn.ReLU) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs, NORM_EPSILON), activation())


@register
class BSNetFC(BSNet):
    """BS-Net-FC: the bands that a fully connected autoencoder's attention weighs most."""

    name = "bsnet_fc"
    samples = 25_000
    batch_size = 64
    lr = 2e-5
    quick = {"samples": 8192, "epochs": 10, "lr": 1e-3}
    space = {
        "n_bands": Range(5, 30),
        "sparsity": Range(1e-4, 0.1, log=True),
        **{name: [value] for name, value in quick.items()},
    }

    def build(self, bands: int) -> BSNetModule:
        norm = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(bands, NORM_EPSILON))
        features = nn.Sequential(nn.Linear(bands, 64), nn.ReLU(), nn.BatchNorm1d(64, NORM_EPSILON), nn.ReLU())
        decode = nn.Sequential(block(bands, 64), block(64, 128), block(128, 256), block(256, bands, nn.Sigmoid))
        return BSNetModule(norm, features, decode, bands)
