"""S²Mamba: selective scans across the pixels and along the features, mixed pixel by pixel by a gate.

Departure: the backward spectral scan really runs backward; the original reverses an axis of length one. The rate falls
by 1% in each of 400 equal parts of the run, which is each epoch at the paper's length.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.kernels.packed.entry import packed
from hsitune.kernels.tokens import as_map, as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.layers.mamba import SelectiveScan
from hsitune.methods.networks.layers.stochastic_depth import add_branch
from hsitune.methods.networks.layers.transformer import start_small
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class SpatialScans(nn.Module):
    """N × P² × E to the same: by rows and by columns, each in both directions."""

    def __init__(self, channels: int, state: int, rank: int) -> None:
        super().__init__()
        self.scans = nn.ModuleList(SelectiveScan(channels, state, rank) for _ in range(4))
        self.norm = nn.LayerNorm(channels)

    def forward(self, x: Tensor) -> Tensor:
        by_columns = _both_ways(_transposed(x), self.scans[2], self.scans[3])
        return self.norm(_both_ways(x, self.scans[0], self.scans[1]) + _transposed(by_columns))


class SpectralScans(nn.Module):
    """N × P² × E to the same. The sequence is the features, and the scan's channels are the pixels."""

    def __init__(self, pixels: int, state: int, rank: int) -> None:
        super().__init__()
        self.forwards, self.backwards = SelectiveScan(pixels, state, rank), SelectiveScan(pixels, state, rank)
        self.norm = nn.LayerNorm(pixels)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(_both_ways(x.mT.contiguous(), self.forwards, self.backwards)).mT.contiguous()


def _transposed(tokens: Tensor) -> Tensor:
    return as_tokens(as_map(tokens).mT)


def _both_ways(x: Tensor, forwards: nn.Module, backwards: nn.Module) -> Tensor:
    return forwards(x) + backwards(x.flip(1)).flip(1)


class Branch(nn.Module):
    def __init__(self, width: int, scans: nn.Module, dropout: float) -> None:
        super().__init__()
        self.signal, self.gate = nn.Linear(width, 2 * width, bias=False), nn.Linear(width, 2 * width, bias=False)
        self.conv, self.scans = nn.Conv2d(2 * width, 2 * width, 3, padding=1, groups=2 * width), scans
        self.project = nn.Sequential(nn.Linear(2 * width, width, bias=False), nn.Dropout(dropout))
        start_small(self.signal, self.gate, self.project)

    def forward(self, tokens: Tensor) -> Tensor:
        x = F.silu(as_tokens(self.conv(as_map(self.signal(tokens)))))
        return self.project(self.scans(x) * F.gelu(self.gate(tokens)))


class Block(nn.Module):
    def __init__(self, setting: "S2Mamba", mixture: nn.Module) -> None:
        super().__init__()
        width, state, rank = setting.width, setting.state_size, math.ceil(setting.width / 16)
        self.drop, self.threshold = setting.dropout, setting.threshold
        self.norm = nn.LayerNorm(width)
        self.spatial = Branch(width, SpatialScans(2 * width, state, rank), setting.dropout)
        self.spectral = Branch(width, SpectralScans(setting.patch**2, state, rank), setting.dropout)
        self.mixture = mixture

    def mix(self, tokens: Tensor) -> Tensor:
        x = self.norm(packed(tokens))
        spatial, spectral = self.spatial(x), self.spectral(x)
        weights = self.mixture(torch.cat([spatial, spectral], 2)).softmax(2)
        first, second = (weights * (weights >= self.threshold)).split(1, 2)
        return spatial * first + spectral * second

    def forward(self, tokens: Tensor) -> Tensor:
        return add_branch(tokens, self.mix, self.drop * self.training, spare=True)


class S2MambaModule(nn.Module):
    def __init__(self, shape: Shape, setting: "S2Mamba") -> None:
        super().__init__()
        width, both = setting.width, 2 * setting.width
        self.embed = nn.Sequential(nn.Linear(shape.channels, width), nn.GELU())
        # One mixture serves all blocks.
        mixture = nn.Sequential(nn.LayerNorm(both), nn.Linear(both, both), nn.GELU(), nn.Linear(both, 2))
        self.blocks = nn.Sequential(*(Block(setting, mixture) for _ in range(setting.depth)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, shape.classes)
        start_small(mixture, self.head)

    def forward(self, patches: Tensor) -> Tensor:
        return self.head(self.norm(self.blocks(self.embed(as_tokens(patches)))).mean(1))


@register
class S2Mamba(Network):
    """Spatial and spectral selective scans, with a gate between them."""

    name = "s2mamba"
    citation = "Wang, Zhang, Peng, Zhang and Jiao, IEEE TGRS, 2025"
    min_patch = 2
    patch = 7
    epochs = 400
    lr = 5e-4
    optimizer = "adamw"
    weight_decay = 5e-3
    schedule = "step"
    decay = 0.99
    decay_steps = 400
    depth: int = param(1, "stacked blocks", low=1, high=8)
    width: int = param(64, "features of a token", low=2)
    state_size: int = param(16, "state size of the scans", low=1, high=256)
    dropout: float = param(0.4, "also the chance that a sample skips a block", low=0, high=0.95)
    threshold: float = param(0.1, "a branch with less weight than this is left out", low=0, high=0.5)
    space = {
        "lr": Range(5e-5, 5e-3, log=True),
        "patch": Range(5, 13),
        "depth": [1, 2],
        "width": [32, 64, 128],
        "state_size": [8, 16, 32],
        "dropout": Range(0.0, 0.5),
        "threshold": Range(0.0, 0.3),
    }

    def build(self, shape: Shape) -> nn.Module:
        return S2MambaModule(shape, self)
