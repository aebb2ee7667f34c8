"""S²ENet: the LiDAR weighs the pixels of the cube's features, and the cube weighs the channels of the LiDAR's.

Departures: the layers that the released code creates and never uses are left out. Training patches are turned as well
as flipped. The two learned vectors start level, at values that weigh both sources alike: drawn at random, their sums
can all but silence one source. C is the trunks' output width and n = P² the pixel count.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from hsitune.methods.base import Shape
from hsitune.methods.fusion.base import PATCH_SPACE, FusionNetwork, Sources
from hsitune.methods.parameters import param
from hsitune.methods.registry import register


def conv_norm(inputs: int, outputs: int, side: int, activation: nn.Module) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, side, padding=side // 2)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out")
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation)


def trunk(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(conv_norm(*sizes, 3, nn.ReLU(inplace=True)) for sizes in pairwise(widths)))


class Enhancement(nn.Module):
    """Weighs one source's features by their gated products with the other's: pixel by pixel, or channel by channel."""

    def __init__(self, width: int, gated: int, pixels: int, spatial: bool) -> None:
        super().__init__()
        self.spatial = spatial
        self.own, self.other = (conv_norm(width, gated, 1, nn.Sigmoid()) for _ in range(2))
        self.mix = nn.Linear(pixels if spatial else gated, 1, bias=False)
        nn.init.constant_(self.mix.weight, 16 / (gated * pixels))

    def forward(self, features: Tensor, other: Tensor) -> Tensor:
        own, other = self.own(features).flatten(2), self.other(other).flatten(2)  # N × gated × n
        # The learned vector is applied first, so that no n × n or C × C affinity matrix is formed.
        if self.spatial:
            return features * (own * self.mix(other)).sum(1).view(-1, 1, *features.shape[2:])
        return features * (own * self.mix(other.mT).mT).sum(2)[..., None, None]


class S2ENetModule(nn.Module):
    def __init__(self, shape: Shape, patch: int, width: int, spatial: bool, spectral: bool) -> None:
        super().__init__()
        self.sources = Sources(shape)
        self.hsi = trunk(self.sources.hsi, 4 * width, 2 * width, width)
        self.lidar = trunk(self.sources.lidar, width // 4, width // 2, width)
        self.spatial = Enhancement(width, width // 2, patch**2, spatial=True) if spatial else None
        self.spectral = Enhancement(width, width, patch**2, spatial=False) if spectral else None
        self.fusion = conv_norm(2 * width, width, 1, nn.ReLU(inplace=True))
        self.scores = nn.Linear(width, shape.classes)

    def forward(self, patches: Tensor) -> Tensor:
        hsi, lidar = self.sources.split(patches)
        hsi, lidar = self.hsi(hsi), self.lidar(lidar)
        enhanced = [
            self.spatial(hsi, lidar) if self.spatial else hsi,
            self.spectral(lidar, hsi) if self.spectral else lidar,
        ]
        return self.scores(self.fusion(torch.cat(enhanced, 1)).mean((2, 3)))


@register
class S2ENet(FusionNetwork):
    """Two convolutional trunks, each enhanced by the other source."""

    name = "s2enet"
    citation = "Fang, Li and Li, IEEE GRSL 19, 2022, doi:10.1109/LGRS.2021.3121028"
    scaling = "minmax"
    patch = 7
    epochs = 128
    schedule = "cosine"
    augment = True
    width: int = param(32, "output channels of each trunk", low=4)
    spatial_enhancement: bool = param(True, "the LiDAR weighs the cube's pixels")
    spectral_enhancement: bool = param(True, "the cube weighs the LiDAR's channels")
    space = PATCH_SPACE | {
        "width": [16, 32, 64],
        "spatial_enhancement": [True, False],
        "spectral_enhancement": [True, False],
    }

    def build(self, shape: Shape) -> nn.Module:
        return S2ENetModule(shape, self.patch, self.width, self.spatial_enhancement, self.spectral_enhancement)
