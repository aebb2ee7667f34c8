"""The two-branch CNN: spatial and spectral features of the cube, a cascade network for the LiDAR, and a fusion head.

Staged training gives a third of the epochs each to the cube's branch, the LiDAR's, and the fusion head over both,
frozen. A stage predicts with the head that it trains, so every epoch leaves a usable model.

Departures: a stage hands on its last weights, not its best, and its own head starts at zero. An epoch shows each patch
once, turned or flipped at random and with no noise, where the original shows four copies. The spectral kernels shrink
under 14 bands. The original's blurring of the test cube is left out.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from hsitune.data.image import Pixels
from hsitune.methods.base import Shape
from hsitune.methods.fusion.base import PATCH_SPACE, FusionNetwork, Sources, as_in_tensorflow, centre, scaled
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.training.loop import Recipe


def leaky() -> nn.Module:
    return nn.LeakyReLU(0.2)


def conv(inputs: int, outputs: int, side: int = 3) -> nn.Module:
    return nn.Conv2d(inputs, outputs, side, padding=side // 2)


def pool() -> nn.Module:
    return nn.MaxPool2d(2, ceil_mode=True)


class HSIBranch(nn.Module):
    """N × bands × P × P to N × `outputs`: features of the patch, and of its centre's spectrum."""

    def __init__(self, bands: int, patch: int, factor: float) -> None:
        super().__init__()
        first, second, third, fourth = (scaled(channels, factor) for channels in (64, 128, 256, 512))
        # Pooling before a monotone activation gives the same values for a quarter of the work.
        self.spatial = nn.Sequential(
            conv(bands, third), nn.BatchNorm2d(third), leaky(), conv(third, fourth, 1), pool(), leaky()
        )
        short = min(3, max(1, bands - 1))
        long = min(11, max(1, bands - short))
        length = bands - long - short + 2
        self.spectral = nn.Sequential(
            nn.Conv1d(1, first, long),
            nn.BatchNorm1d(first),
            leaky(),
            nn.Conv1d(first, second, short),
            nn.MaxPool1d(min(2, length)),
            leaky(),
        )
        self.outputs = fourth * math.ceil(patch / 2) ** 2 + second * max(1, length // 2)

    def forward(self, hsi: Tensor) -> Tensor:
        return torch.cat([self.spatial(hsi).flatten(1), self.spectral(centre(hsi)[:, None]).flatten(1)], 1)


class Cascade(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        wide = 2 * width
        self.first = nn.Sequential(
            conv(inputs, wide), nn.BatchNorm2d(wide), nn.ReLU(), conv(wide, width, 1), nn.BatchNorm2d(width)
        )
        self.second, self.skip = nn.Sequential(leaky(), conv(width, wide)), nn.Conv2d(inputs, wide, 1, bias=False)
        self.third = nn.Sequential(nn.BatchNorm2d(wide), leaky(), conv(wide, width), nn.BatchNorm2d(width))
        self.activation = leaky()

    def forward(self, x: Tensor) -> Tensor:
        first = self.first(x)
        return self.activation(self.third(self.second(first) + self.skip(x)) + first)


class LidarBranch(nn.Module):
    """N × channels × P × P to N × `outputs`."""

    def __init__(self, channels: int, patch: int, factor: float) -> None:
        super().__init__()
        first, second = scaled(64, factor), scaled(128, factor)
        self.layers = nn.Sequential(
            conv(channels, first), leaky(), Cascade(first, first), pool(), leaky(), Cascade(first, second)
        )
        self.outputs = second * math.ceil(patch / 2) ** 2

    def forward(self, lidar: Tensor) -> Tensor:
        return self.layers(lidar).flatten(1)


class TwoBranchModule(nn.Module):
    def __init__(self, shape: Shape, patch: int, factor: float, dropout: float) -> None:
        super().__init__()
        self.sources, self.classes, self.stage = Sources(shape), shape.classes, "whole"
        self.hsi, self.lidar = (
            HSIBranch(self.sources.hsi, patch, factor),
            LidarBranch(self.sources.lidar, patch, factor),
        )
        features = self.hsi.outputs + self.lidar.outputs
        self.fusion = nn.Sequential(
            nn.BatchNorm1d(features),
            nn.Dropout(dropout),
            nn.Linear(features, 128),
            leaky(),
            nn.Linear(128, shape.classes),
        )
        self.stage_head: nn.Module | None = None

    def enter(self, stage: str) -> None:
        """Train and predict with one branch (`hsi`, `lidar`), the head over both (`fusion`), or the `whole`."""
        self.stage, self.stage_head = stage, None
        for name, part in self.named_children():
            part.requires_grad_(stage in (name, "whole"))
        if stage in ("hsi", "lidar"):
            branch = getattr(self, stage)
            head = nn.Sequential(nn.Dropout(0.5), nn.Linear(branch.outputs, self.classes))
            self.stage_head = as_in_tensorflow(head, nn.init.zeros_).to(next(branch.parameters()).device)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.stage == "fusion":  # a frozen branch keeps its batch-norm statistics too
            self.hsi.eval()
            self.lidar.eval()
        return self

    def forward(self, patches: Tensor) -> Tensor:
        hsi, lidar = self.sources.split(patches)
        if self.stage_head:
            return self.stage_head(self.hsi(hsi) if self.stage == "hsi" else self.lidar(lidar))
        return self.fusion(torch.cat([self.hsi(hsi), self.lidar(lidar)], 1))


@register
class TwoBranch(FusionNetwork):
    """A convolutional branch for each source, trained apart and then fused, or end to end."""

    name = "two_branch"
    citation = "Xu, Li, Ran, Du, Gao and Zhang, IEEE TGRS 56(2), 2018"
    scaling = "global"
    patch = 11
    epochs = 60
    batch_size = 100
    lr = 1e-4
    augment = True
    staged: bool = param(True, "train each branch alone, then the fusion head; under 3 epochs it is end to end")
    fusion_lr: float = param(0.005, "rate of plain SGD in the last stage", positive=True, when={"staged": (True,)})
    dropout: float = param(0.25, "before the fusion head", low=0, high=0.95)
    width: float = param(1.0, "factor on the branches' channels", positive=True, high=4)
    space = PATCH_SPACE | {"staged": [True, False], "dropout": Range(0.1, 0.6), "width": [0.25, 0.5, 1.0]}

    module: TwoBranchModule
    stage_ = "whole"  # where training stopped

    @property
    def timetable(self) -> tuple[Any, ...]:
        return *super().timetable, self.staged

    def build(self, shape: Shape) -> nn.Module:
        module = as_in_tensorflow(TwoBranchModule(shape, self.patch, self.width, self.dropout), nn.init.xavier_uniform_)
        module.enter(self.stage_)
        return module

    def phases(self, train: Pixels) -> Iterator[Recipe]:
        recipe = self.recipe
        stages = {"whole": recipe}
        if self.staged and (third := self.epochs // 3):
            branch = replace(recipe, epochs=third)
            fusion = replace(recipe, epochs=self.epochs - 2 * third, optimizer="sgd", lr=self.fusion_lr, momentum=0.0)
            stages = {"hsi": branch, "lidar": branch, "fusion": fusion}
        for self.stage_, recipe in stages.items():
            self.module.enter(self.stage_)
            yield recipe
