"""AMamNet in careful plain PyTorch: the reference of the tests and the baseline of the benchmarks.

It uses nothing of hsitune, and takes the state dict of `create_network("amamnet", ...)`. The scan walks `unbind`
views, attention is torch's fused kernel, and the 3D convolutions run channels-last with the bands as their last axis.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Stem(nn.Module):
    def __init__(self, bands: int, width: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for side in (1, 3, 5):
            layers += [nn.Conv3d(width if layers else 1, width, side, bias=False)]
            layers += [nn.BatchNorm3d(width), nn.ReLU(inplace=True)]
        self.units = nn.Sequential(*layers)
        self.skip = nn.Conv3d(1, width, 1, bias=False)
        self.mixer = nn.Sequential(nn.Conv2d(width * bands, bands, 1, bias=False), nn.BatchNorm2d(bands), nn.ReLU())

    def forward(self, patches: Tensor) -> Tensor:
        cube = patches.permute(0, 2, 3, 1).contiguous().unsqueeze(4)  # N × P × P × B × 1
        features = (cube * self.units[0].weight.flatten()).permute(0, 4, 1, 2, 3)
        for layer in self.units[1:]:
            if isinstance(layer, nn.Conv3d):
                features = F.conv3d(features, layer.weight.permute(0, 1, 3, 4, 2), padding=layer.kernel_size[0] // 2)
            else:
                features = layer(features)
        joined = torch.addcmul(features.permute(0, 2, 3, 4, 1), cube, self.skip.weight.flatten()).flatten(3)
        mixer = self.mixer[0].weight.view(patches.shape[1], -1, patches.shape[1]).mT.flatten(1)
        return self.mixer[1:](F.conv2d(joined.permute(0, 3, 1, 2), mixer[:, :, None, None]))


class Scan(nn.Module):
    def __init__(self, channels: int, state: int, rank: int) -> None:
        super().__init__()
        self.select, self.step = nn.Linear(channels, rank + 2 * state, bias=False), nn.Linear(rank, channels)
        self.log_rates = nn.Parameter(torch.log(torch.arange(state) + 1.0).expand(channels, state).clone())
        self.skip = nn.Parameter(torch.ones(channels))
        self.step.bias.data = torch.log(torch.expm1(10 ** (2 * torch.rand(channels) - 3)))

    def forward(self, x: Tensor) -> Tensor:
        return scan(self, x)


def scan(layer: Any, x: Tensor) -> Tensor:
    A = -torch.exp(layer.log_rates)
    code, B, C = torch.split(layer.select(x), [layer.step.in_features, A.shape[1], A.shape[1]], dim=2)
    steps = F.softplus(layer.step(code))
    hidden, series = x.new_zeros(len(x), *A.shape), (steps, steps * x, B, C)
    y = _in_stretches(hidden, A, *series) if torch.compiler.is_compiling() else _walk(hidden, A, *series)[1]
    return y + x * layer.skip


def _walk(hidden: Tensor, A: Tensor, *series: Tensor) -> tuple[Tensor, Tensor]:
    ys, fused = [], torch.compiler.is_compiling()  # the compiler fuses a sum, and not a matrix product
    for step, drive, b, c in zip(*(part.unbind(1) for part in series), strict=True):
        hidden = torch.addcmul(drive.unsqueeze(2) * b.unsqueeze(1), torch.exp(step.unsqueeze(2) * A), hidden)
        ys.append((hidden * c.unsqueeze(1)).sum(2) if fused else torch.bmm(hidden, c.unsqueeze(2)).squeeze(2))
    return hidden, torch.stack(ys, dim=1)


@torch.compiler.disable
def _in_stretches(hidden: Tensor, A: Tensor, *series: Tensor) -> Tensor:
    """Compiles eight steps once, where torch.compile would unroll all of a scan's hundreds."""
    walk, ys, count = torch.compile(_walk, dynamic=False), [], math.ceil(series[0].shape[1] / 8)
    hidden = hidden.clone().requires_grad_()  # as it is in later stretches
    for stretch in zip(*(part.chunk(count, 1) for part in series), strict=True):
        hidden, y = walk(hidden, A, *stretch)
        ys.append(y)
    return torch.cat(ys, dim=1)


class Mamba(nn.Module):
    def __init__(self, width: int, state: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, 4 * width, bias=False)
        self.conv = nn.Conv1d(2 * width, 2 * width, 4, padding=3, groups=2 * width)
        self.scan = Scan(2 * width, state, math.ceil(width / 16))
        self.project = nn.Linear(2 * width, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        signal, gate = self.expand(tokens).chunk(2, dim=2)
        signal = self.conv(signal.transpose(1, 2))[:, :, :-3].transpose(1, 2).contiguous()
        return self.project(self.scan(F.silu(signal)) * F.silu(gate))


class Block(nn.Module):
    def __init__(self, width: int, state: int, heads: int, patch: int) -> None:
        super().__init__()
        self.heads, self.patch = heads, patch
        self.norm, self.fusion_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.forwards, self.backwards = Mamba(width, state), Mamba(width, state)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        convs = (
            nn.Conv2d(width, width, 1, bias=False),
            nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False),
            nn.Conv2d(width, width, 1, bias=False),
        )
        self.fusion = nn.Sequential(*(layer for conv in convs for layer in (nn.BatchNorm2d(width), nn.GELU(), conv)))
        speeds = F.pad(10000 ** (-4 * torch.arange(width // 4) / width), (0, width // 4))
        self.angles = nn.Buffer(torch.outer(torch.arange(patch**2), speeds), persistent=False)

    def rotate(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():  # which makes no code for complex numbers
            (even, odd), cos, sin = x.unflatten(2, (-1, 2)).unbind(3), self.angles.cos(), self.angles.sin()
            return torch.stack([even * cos - odd * sin, even * sin + odd * cos], 3).flatten(2)
        turns = torch.polar(torch.ones_like(self.angles), self.angles)
        return torch.view_as_real(torch.view_as_complex(x.unflatten(2, (-1, 2))) * turns).flatten(2)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.norm(tokens)
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in self.qkv(x).chunk(3, dim=2))
        fused = tokens + F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(x.shape)
        fused = fused + self.forwards(self.rotate(x)) + self.backwards(self.rotate(x.flip(1))).flip(1)
        normed = self.fusion_norm(fused)
        maps = normed.view(len(x), self.patch, self.patch, -1).permute(0, 3, 1, 2)
        return fused + normed + self.fusion(maps).permute(0, 2, 3, 1).reshape(x.shape)


class PlainAMamNet(nn.Module):
    """N × bands × patch × patch to N × classes."""

    def __init__(
        self,
        bands: int,
        classes: int,
        patch: int = 8,
        depth: int = 1,
        width: int = 64,
        state_size: int = 16,
        heads: int = 4,
        dropout: float = 0.5,
        stem_width: int = 9,
    ) -> None:
        super().__init__()
        self.stem, self.embed = Stem(bands, stem_width), nn.Linear(bands, width)
        self.blocks = nn.Sequential(*(Block(width, state_size, heads, patch) for _ in range(depth)))
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))

    def forward(self, patches: Tensor) -> Tensor:
        tokens = self.embed(self.stem(patches).flatten(2).transpose(1, 2))
        return self.head(self.dropout(self.blocks(tokens)).mean(dim=1))
