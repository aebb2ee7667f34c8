"""MDL-Middle: a small convolutional trunk for each source, joined before a shared head.

Departures: the head takes a global mean, which at patch 7 is the original's 2 × 2 mean, so any patch works. The
penalty on the weights is the optimizer's weight decay. The original reads 21 profile features made from the LiDAR.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.methods.base import Shape
from hsitune.methods.fusion.base import PATCH_SPACE, FusionNetwork, Sources, as_in_tensorflow
from hsitune.methods.parameters import param
from hsitune.methods.registry import register


def shrink(channels: int) -> nn.Sequential:
    """What follows the convolution in blocks 2 and 4."""
    return nn.Sequential(nn.BatchNorm2d(channels), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU())


def trunk(channels: int, width: int) -> nn.Sequential:
    """Blocks 1 to 3."""
    return nn.Sequential(
        nn.Conv2d(channels, width, 3, padding=1),
        nn.BatchNorm2d(width),
        nn.ReLU(inplace=True),
        nn.Conv2d(width, 2 * width, 1),
        shrink(2 * width),
        nn.Conv2d(2 * width, 4 * width, 3, padding=1),
        nn.BatchNorm2d(4 * width),
        nn.ReLU(inplace=True),
    )


class Head(nn.Module):
    """The joined features to class scores. Its uses share the weights, and each has its own batch norms."""

    def __init__(self, width: int, classes: int, uses: int = 1) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(16 * width, 8 * width, 1), nn.Conv2d(8 * width, 4 * width, 1)
        self.first_norms = nn.ModuleList(nn.BatchNorm2d(8 * width) for _ in range(uses))
        self.second_norms = nn.ModuleList(nn.BatchNorm2d(4 * width) for _ in range(uses))
        self.scores = nn.Linear(4 * width, classes)

    def forward(self, joined: Tensor, use: int = 0) -> Tensor:
        features = F.relu(self.first_norms[use](self.first(joined)))
        return self.scores(F.relu(self.second_norms[use](self.second(features)).mean((2, 3))))


class MiddleModule(nn.Module):
    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.sources = Sources(shape)
        self.hsi, self.lidar = (
            trunk(channels, width).extend([nn.Conv2d(4 * width, 8 * width, 1), shrink(8 * width)])
            for channels in (self.sources.hsi, self.sources.lidar)
        )
        self.head = Head(width, shape.classes)

    def forward(self, patches: Tensor) -> Tensor:
        hsi, lidar = self.sources.split(patches)
        return self.head(torch.cat([self.hsi(hsi), self.lidar(lidar)], 1))


@register
class MDLMiddle(FusionNetwork):
    """A small convolutional network for each source, joined in the middle."""

    name = "mdl_middle"
    citation = "Hong, Gao, Yokoya, Yao, Chanussot, Du and Zhang, IEEE TGRS 59(5), 2021"
    scaling = "minmax"
    patch = 7
    epochs = 150
    weight_decay = 1e-3
    schedule = "step"
    decay = 0.5
    decay_steps = 5
    width: int = param(16, "channels of the first block; each later one has twice as many", low=1)
    space = PATCH_SPACE | {"width": [16, 32, 64]}

    def build(self, shape: Shape) -> nn.Module:
        return as_in_tensorflow(MiddleModule(shape, self.width), nn.init.kaiming_normal_)
