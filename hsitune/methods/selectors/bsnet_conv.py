from torch import nn

from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.shared.bsnet import NORM_EPSILON, BSNet, BSNetModule


def block(layer: type[nn.Conv2d | nn.ConvTranspose2d], inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(layer(inputs, outputs, 3), nn.BatchNorm2d(outputs, NORM_EPSILON), nn.ReLU())


@register
class BSNetConv(BSNet):
    """BS-Net-Conv: the bands that a convolutional autoencoder's attention weighs most."""

    name = "bsnet_conv"
    patch: int = param(16, "side of a tile", low=5, high=64)
    step: int = param(1, "pixels from one tile to the next", low=1)
    samples = 20_000
    batch_size = 32
    lr = 1e-4
    quick = {"patch": 7, "samples": 1024, "epochs": 10, "lr": 1e-3}
    space = {
        "n_bands": Range(5, 30),
        "sparsity": Range(1e-4, 0.1, log=True),
        **{name: [value] for name, value in quick.items()},
    }

    @property
    def tiling(self) -> tuple[int, int]:
        return self.patch, self.step

    def build(self, bands: int) -> BSNetModule:
        features = nn.Sequential(block(nn.Conv2d, bands, 64), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        decode = nn.Sequential(
            block(nn.Conv2d, bands, 128),
            block(nn.Conv2d, 128, 64),
            block(nn.ConvTranspose2d, 64, 64),
            block(nn.ConvTranspose2d, 64, 128),
            nn.Conv2d(128, bands, 1),
            nn.Sigmoid(),
        )
        return BSNetModule(nn.BatchNorm2d(bands, NORM_EPSILON), features, decode, bands)
