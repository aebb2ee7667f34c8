"""SMESC: a residual network that narrows the spectrum stage by stage, trained on patches of several sizes in turn.

Departures: each sample has its own channel gains. The original blends them across the batch, so that a pixel's class
depends on its batch mates. Training goes on from the last weights after each size, not from the best. Transposed
convolutions of stride 1 are ordinary ones here, and unused layers are not built. With under 96 bands the stages stop
narrowing at 12 channels; the original would squeeze 31 bands through 3, and hardly learn.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register

SMALLEST_PATCH = 5
NARROWEST = 12  # the original's narrowest stage on Pavia's 103 bands


def _normed_conv(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out")
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """The side path is added to the main one or, if `modulated`, sets the gain of each of its channels."""

    def __init__(self, inputs: int, width: int, stride: int = 1, modulated: bool = False) -> None:
        super().__init__()
        self.main = nn.Sequential(_normed_conv(inputs, width, 3, stride), nn.ReLU(), _normed_conv(width, width, 3))
        self.side = _normed_conv(inputs, width, 1, stride)
        self.gain = nn.Sequential(nn.LayerNorm(width), nn.Conv1d(1, 1, 3, padding=1)) if modulated else None

    def forward(self, maps: Tensor) -> Tensor:
        main, side = self.main(maps), self.side(maps)
        if self.gain is None:
            return F.relu(main + side)
        return F.relu(main * (1 + self.gain(side.mean((2, 3))[:, None])[:, 0, :, None, None]))


@register
class SMESC(Network):
    """A residual network with spectral compression, trained on several patch sizes."""

    name = "smesc"
    citation = "Yu et al., IEEE TGRS, 2024"
    min_bands = 16
    patch = 15
    epochs = 1800
    batch_size = 16
    lr = 1e-4
    weight_decay = 1e-6
    rounds: int = param(3, "times that training grows the patch from 5 to its size; 0 to keep that size", low=0)
    depth: int = param(2, "blocks in each of the four stages", low=1, high=8)
    compression: int = param(2, "the band count over the first stage's width", choices=(1, 2, 4))
    modulation: bool = param(True)
    space = {
        "lr": Range(1e-5, 1e-3, log=True),
        "patch": Range(5, 15),
        "rounds": [0, 1, 3],
        "depth": [1, 2, 3],
        "compression": [1, 2, 4],
        "modulation": [True, False],
    }

    def build(self, shape: Shape) -> nn.Module:
        first, second, third = (max(NARROWEST, shape.channels // self.compression >> stage) for stage in range(3))
        widths = first, first, second, third, shape.classes
        module = nn.Sequential(nn.Conv2d(shape.channels, first, 1, bias=False), nn.BatchNorm2d(first), nn.ReLU())
        module.append(nn.MaxPool2d(3, 1, 1))
        for (inputs, width), stride in zip(pairwise(widths), (1, 3, 2, 1), strict=True):
            module.append(Block(inputs, width, stride, modulated=self.modulation and stride > 1))
            module.extend(Block(width, width) for _ in range(self.depth - 1))
        return module.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()])

    @property
    def replays(self) -> bool:
        return not self.rounds

    def margin(self, epoch: int) -> int:
        """How many pixels are cut from each side of the patch in that epoch. The last epoch cuts none."""
        sizes = max(1, (self.patch - SMALLEST_PATCH) // 2 + 1)
        return (self.epochs - 1 - epoch) * sizes * self.rounds // self.epochs % sizes

    def loss(self, patches: Tensor, labels: Tensor) -> Tensor:
        margin = self.margin(self._training.epoch)
        kept = slice(margin, self.patch - margin)
        return super().loss(patches[:, :, kept, kept].contiguous(memory_format=torch.channels_last), labels)
