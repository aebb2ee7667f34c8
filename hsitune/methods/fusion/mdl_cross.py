"""MDL-Cross: MDL-Middle with each source's last block applied to both, and scores that either source must reproduce.

It follows the authors' code, in which every use of a shared convolution has its own batch norm. The departures are
MDL-Middle's, and a last layer that starts ten times smaller: the first steps would go to matching random scores.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.methods.base import Shape
from hsitune.methods.fusion.base import Sources, as_in_tensorflow
from hsitune.methods.fusion.mdl_middle import Head, MDLMiddle, shrink, trunk
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class CrossModule(nn.Module):
    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.sources = Sources(shape)
        self.hsi, self.lidar = trunk(self.sources.hsi, width), trunk(self.sources.lidar, width)
        self.cross = nn.Conv2d(4 * width, 16 * width, 1)  # both sources' block 4, stacked: each is applied to both
        self.hsi_shrink, self.lidar_shrink = shrink(16 * width), shrink(16 * width)
        self.head = Head(width, shape.classes, uses=3)

    def features(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Those of the cube alone and of the LiDAR alone. Their sum is the fused features."""
        hsi, lidar = self.sources.split(patches)
        return self.hsi_shrink(self.cross(self.hsi(hsi))), self.lidar_shrink(self.cross(self.lidar(lidar)))

    def forward(self, patches: Tensor) -> Tensor:
        return self.head(torch.add(*self.features(patches)))


@register
class MDLCross(MDLMiddle):
    """MDL-Middle with crossed last blocks, trained so that either source alone gives the fused scores."""

    name = "mdl_cross"
    weight_decay = 1e-2
    consistency: float = param(1.0, "weight of the gap between each source's scores and the fused ones", low=0)
    space = {**MDLMiddle.space, "consistency": Range(0.01, 10.0, log=True)}

    module: CrossModule

    def build(self, shape: Shape) -> nn.Module:
        module = as_in_tensorflow(CrossModule(shape, self.width), nn.init.kaiming_normal_)
        module.head.scores.weight.detach().mul_(0.1)
        return module

    def loss(self, patches: Tensor, labels: Tensor) -> Tensor:
        head, (hsi, lidar) = self.module.head, self.module.features(patches)
        fused = head(hsi + lidar)
        gap = F.mse_loss(head(hsi, 1), fused) + F.mse_loss(head(lidar, 2), fused)
        return self.cross_entropy(fused, labels) + self.consistency * gap
