"""A Hyper-ES2T-style network: stages of a light CNN, spatial beside spectral attention, and a gated merge.

A stand-in, not the authors' network: neither their code nor their full paper was available. It follows their abstract
and is sized to the parameter counts that the AMamNet paper reports for it. Its training recipe is AMamNet's.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.kernels.tokens import as_map, as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.layers.transformer import attend, heads_problem
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class Stage(nn.Module):
    """Tokens to tokens of another width; the `last` stage returns only their mean."""

    def __init__(self, inputs: int, width: int, heads: int, expansion: int, last: bool) -> None:
        super().__init__()
        self.heads, self.last = heads, last
        self.enter, self.enter_norm = nn.Linear(inputs, width, bias=False), nn.BatchNorm2d(width)
        depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
        self.local, self.norm = nn.Sequential(depthwise, nn.BatchNorm2d(width), nn.GELU()), nn.LayerNorm(width)
        self.spatial_q, self.spatial_kv = nn.Linear(width, width, bias=False), nn.Linear(width, 2 * width, bias=False)
        self.spectral_qkv = nn.Linear(width, 3 * width, bias=False)
        self.spatial_out, self.spectral_out = nn.Linear(width, width), nn.Linear(width, width)
        self.merge, self.merge_norm = nn.Linear(2 * width, width, bias=False), nn.BatchNorm2d(width)
        self.gate = nn.Sequential(nn.Linear(width, width // 4), nn.ReLU(), nn.Linear(width // 4, width), nn.Sigmoid())
        self.widen = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, expansion * width), nn.GELU())
        self.narrow = nn.Linear(expansion * width, width)

    def spatial(self, x: Tensor) -> Tensor:
        """Every pixel attends to the map at half its side."""
        pooled = as_tokens(F.avg_pool2d(as_map(x), 2, ceil_mode=True))
        k, v = self.spatial_kv(pooled).chunk(2, -1)
        return attend(self.spatial_q(x), k, v, self.heads)

    def spectral(self, x: Tensor) -> Tensor:
        """Within a head, channels attend to channels, with the pixels as their features."""
        q, k, v = (part.mT.contiguous().unflatten(1, (self.heads, -1)) for part in self.spectral_qkv(x).chunk(3, -1))
        return F.scaled_dot_product_attention(q, k, v).flatten(1, 2).mT

    def merged(self, branch: Tensor, out: nn.Linear, merge: Tensor) -> Tensor:
        """A branch through its output layer and its half of the merge, as one layer where that is less work."""
        if branch[..., 0].numel() < 2 * len(merge):
            return F.linear(out(branch), merge)
        return F.linear(branch, F.linear(merge, out.weight.T), merge @ out.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        maps = F.gelu(self.enter_norm(as_map(self.enter(tokens))))
        tokens = as_tokens(maps + self.local(maps))
        x, (left, right) = self.norm(tokens), self.merge.weight.chunk(2, 1)
        both = self.merged(self.spatial(x), self.spatial_out, left)
        both = both + self.merged(self.spectral(x), self.spectral_out, right)
        both = as_tokens(F.gelu(self.merge_norm(as_map(both))))
        tokens = torch.addcmul(tokens, both, self.gate(both.mean(1, keepdim=True)))
        if self.last:  # the mean commutes with the last layer
            return tokens.mean(1) + self.narrow(self.widen(tokens).sum(1) / tokens.shape[1])
        return tokens + self.narrow(self.widen(tokens))


class HyperES2TModule(nn.Module):
    def __init__(self, shape: Shape, width: int, depth: int, heads: int, expansion: int) -> None:
        super().__init__()
        widths = [width << stage for stage in range(depth)]
        pairs = pairwise([shape.channels, *widths])
        self.stages = nn.Sequential(*(Stage(a, b, heads, expansion, last=b == widths[-1]) for a, b in pairs))
        self.head = nn.Sequential(nn.LayerNorm(widths[-1]), nn.Linear(widths[-1], shape.classes))

    def forward(self, patches: Tensor) -> Tensor:
        return self.head(self.stages(as_tokens(patches)))


@register
class HyperES2T(Network):
    """A Hyper-ES2T-style spatial and spectral transformer (a stand-in for the unpublished network)."""

    name = "hyper_es2t"
    citation = "After Wang, Liu, Zhang, Shen, Wang and Li, Int. J. Appl. Earth Obs. Geoinf. 113:103005, 2022"
    scaling = "minmax"
    patch = 8
    epochs = 200
    lr = 5e-4
    schedule = "cosine"
    warmup = 0.05
    width: int = param(0, "features in the first stage, doubled in each later one; 0 for the band count", low=0)
    depth: int = param(3, "stages", low=1, high=5)
    heads: int = param(4, low=1)
    expansion: int = param(2, "width of each perceptron, over its stage's", low=1, high=16)
    space = {
        "lr": Range(5e-5, 5e-3, log=True),
        "patch": Range(5, 13),
        "width": [0, 32, 64, 128],
        "depth": [1, 2, 3],
        "heads": [2, 4],
        "expansion": [2, 3, 4],
    }

    def problem(self, shape: Shape) -> str | None:
        if 0 < self.width < 4:
            return f"hyper_es2t's width of {self.width} must be at least 4"
        return heads_problem(self.name, self.width, self.heads) or super().problem(shape)

    def build(self, shape: Shape) -> nn.Module:
        unit = math.lcm(4, self.heads)
        width = self.width or unit * math.ceil(shape.channels / unit)
        return HyperES2TModule(shape, width, self.depth, self.heads, self.expansion)
