"""HiT: two adaptive 3D convolutions, then blocks that mix rows, columns and features. It has no self-attention.

Departures: the original's unused layers (5.6M weights) are not built, and its mixer's reshape, which scrambles pixels
with features, is a proper transpose. The first width follows the band count. Each band is scaled to [0, 1], not the
cube as a whole. The rate follows a cosine, where the original divides it by ten on a plateau.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.kernels.tokens import as_map, as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.layers.stochastic_depth import add_branch
from hsitune.methods.networks.layers.transformer import start_small
from hsitune.methods.networks.layers.volumes import as_volume, merge_bands
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register

KERNELS = 4


class AdaptiveConv3d(nn.Module):
    """Gates each band, then convolves each sample with its own blend of four kernels. It halves the bands."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.stride, wide = (stride, stride, 2), 4 * inputs
        self.gate = nn.Sequential(nn.Conv1d(inputs, wide, 3, padding=1), nn.BatchNorm1d(wide), nn.ReLU())
        self.gate.extend([last := nn.Conv1d(wide, inputs, 1, bias=False), nn.Sigmoid()])
        nn.init.zeros_(last.weight)
        self.choice = nn.Sequential(nn.Linear(inputs, wide + 1, False), nn.ReLU(), nn.Linear(wide + 1, KERNELS, False))
        self.kernels = nn.Parameter(torch.randn(KERNELS, outputs, inputs, 3, 3, 3))

    def forward(self, volume: Tensor) -> Tensor:
        x = volume.movedim(1, 4)  # N × P × P × B × C
        spectra = x.mean((1, 2))
        blend = (self.choice(spectra.mean(1)) / KERNELS).softmax(1)
        gated = (x * self.gate(spectra.mT).mT[:, None, None]).contiguous().movedim(4, 1)
        # All four kernels on every sample, then the blend: one wide convolution beats one for each sample.
        each = F.conv3d(gated, self.kernels.flatten(0, 1), stride=self.stride, padding=1).movedim(1, 4)
        mixer = torch.kron(blend[..., None], torch.eye(self.kernels.shape[1], device=x.device)[None])
        return (each.flatten(1, 3) @ mixer).unflatten(1, each.shape[1:4]).movedim(4, 1)


class Block(nn.Module):
    def __init__(self, width: int, expansion: int, drop: float) -> None:
        super().__init__()
        self.drop, self.norm = drop, nn.LayerNorm(width)
        self.across = nn.Conv2d(width, width, (1, 3), padding=(0, 1), groups=width, bias=False)
        self.down = nn.Conv2d(width, width, (3, 1), padding=(1, 0), groups=width, bias=False)
        self.features, self.project = nn.Linear(width, width, bias=False), nn.Linear(width, width)
        self.scores = nn.Sequential(nn.Linear(width, width // 4), nn.GELU(), nn.Linear(width // 4, 3 * width))
        hidden = expansion * width
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )

    def mix(self, tokens: Tensor) -> Tensor:
        x = self.norm(tokens)
        across, down, features = as_tokens(self.across(as_map(x))), as_tokens(self.down(as_map(x))), self.features(x)
        scores = self.scores((across + down + features).sum(1) / x.shape[1])
        first, second, third = scores.unflatten(1, (3, -1)).softmax(1).split(1, 1)
        return self.project((across * first).addcmul_(down, second).addcmul_(features, third))

    def forward(self, tokens: Tensor) -> Tensor:
        drop = self.drop * self.training
        return add_branch(add_branch(tokens, self.mix, drop), self.perceptron, drop)


class HiTModule(nn.Module):
    def __init__(self, shape: Shape, setting: "HiT") -> None:
        super().__init__()
        first, width, early = 8 * math.ceil(shape.channels / 4), setting.width, setting.early_depth
        drops = np.linspace(0, setting.drop_path, early + setting.depth).tolist()
        self.stem = nn.Sequential(AdaptiveConv3d(1, 4, stride=2), AdaptiveConv3d(4, 8, stride=1))
        self.early = nn.Sequential(*(Block(first, setting.expansion, drop) for drop in drops[:early]))
        self.halve = nn.Conv2d(first, width, 2, stride=2)
        self.late = nn.Sequential(*(Block(width, setting.expansion, drop) for drop in drops[early:]))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, shape.classes)
        start_small(self.early, self.late, self.head)

    def forward(self, patches: Tensor) -> Tensor:
        tokens = self.early(as_tokens(merge_bands(self.stem(as_volume(patches)))))
        return self.head(self.norm(self.late(as_tokens(self.halve(as_map(tokens))))).mean(1))


@register
class HiT(Network):
    """Adaptive 3D convolutions and a deep stack of mixing blocks; 51M weights on 200 bands."""

    name = "hit"
    citation = "Yang, Cao, Lu and Zhou, IEEE TGRS, 2022"
    min_patch = 3
    scaling = "minmax"
    patch = 15
    lr = 1e-4
    schedule = "cosine"
    early_depth: int = param(7, "blocks before the map is halved again", low=1, high=32)
    depth: int = param(17, "blocks after it", low=1, high=32)
    width: int = param(512, "features in those later blocks", low=4)
    expansion: int = param(3, "width of each perceptron, over its block's", low=1, high=16)
    drop_path: float = param(0.1, "chance that a sample skips the last block; it rises from 0", low=0, high=0.9)
    space = {
        "lr": Range(1e-5, 1e-3, log=True),
        "patch": Range(7, 15),
        "early_depth": Range(2, 7),
        "depth": Range(2, 17),
        "width": [128, 256, 512],
        "drop_path": Range(0.0, 0.2),
    }

    def build(self, shape: Shape) -> nn.Module:
        return HiTModule(shape, self)
