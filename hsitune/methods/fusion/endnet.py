"""EndNet: an encoder for each source of one pixel, and decoders that must rebuild both from the fused code.

Departures: the penalty on the weights is the optimizer's weight decay. The original reads 21 profile features made
from the LiDAR; this takes the channels that the scene has. Of a wider patch it reads only the centre.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.methods.base import Shape
from hsitune.methods.fusion.base import RECIPE_SPACE, FusionNetwork, Sources, as_in_tensorflow, centre
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


def encoder(*widths: int) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)])
    return layers


def decoder(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.Sigmoid())))


class EndNetModule(nn.Module):
    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.sources = sources = Sources(shape)
        widths = [width, 2 * width, 4 * width, 8 * width]
        self.hsi, self.lidar = encoder(sources.hsi, *widths), encoder(sources.lidar, *widths)
        self.fusion = encoder(16 * width, 8 * width)
        self.head = encoder(8 * width, 4 * width).append(nn.Linear(4 * width, shape.classes))
        self.hsi_decoder, self.lidar_decoder = (
            decoder(*widths[::-1], sources.hsi),
            decoder(*widths[::-1], sources.lidar),
        )

    def encode(self, patches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The fused code, and the spectrum and the LiDAR that it was made from."""
        hsi, lidar = map(centre, self.sources.split(patches))
        return self.fusion(torch.cat([self.hsi(hsi), self.lidar(lidar)], 1)), hsi, lidar

    def forward(self, patches: Tensor) -> Tensor:
        return self.head(self.encode(patches)[0])


@register
class EndNet(FusionNetwork):
    """An encoder and decoder for the spectrum and the LiDAR of single pixels."""

    name = "endnet"
    citation = "Hong, Gao, Hang, Zhang and Chanussot, IEEE GRSL 19, 2022, doi:10.1109/LGRS.2020.3017414"
    scaling = "minmax"  # the decoders end in a sigmoid
    patch = 1
    epochs = 150
    weight_decay = 1e-3
    schedule = "step"
    decay = 0.5
    decay_steps = 5
    width: int = param(16, "features of the first layer; each later one has twice as many", low=1)
    hsi_weight: float = param(1.0, "weight of the spectrum's reconstruction error", low=0)
    lidar_weight: float = param(1.0, "weight of the LiDAR's reconstruction error", low=0)
    space = RECIPE_SPACE | {
        "width": [16, 32, 64],
        "hsi_weight": Range(0.01, 10.0, log=True),
        "lidar_weight": Range(0.01, 10.0, log=True),
    }

    module: EndNetModule

    def build(self, shape: Shape) -> nn.Module:
        return as_in_tensorflow(EndNetModule(shape, self.width), nn.init.kaiming_normal_)

    def loss(self, patches: Tensor, labels: Tensor) -> Tensor:
        code, hsi, lidar = self.module.encode(patches)
        return (
            self.cross_entropy(self.module.head(code), labels)
            + self.hsi_weight * F.mse_loss(self.module.hsi_decoder(code), hsi)
            + self.lidar_weight * F.mse_loss(self.module.lidar_decoder(code), lidar)
        )
