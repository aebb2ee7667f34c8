"""DBCTNet: a multi-scale spectral filter, then a convolutional branch beside a convolutional transformer.

Departure: the bands are scaled; the authors feed raw values. S is the band count after the first layer, and C the
channel count. The layers hold the paper's 3D kernels, but most run as equal matrix products or 2D convolutions, which
are several times faster on a CPU.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.data.image import Pixels
from hsitune.kernels.tokens import as_map, as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.layers.volumes import merge_bands
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.training.loop import Recipe

LENGTHS = (3, 7, 11, 15)


def _on_planes(planes: Tensor, kernel: Tensor) -> Tensor:
    """One 3 × 3 kernel on each plane of N × S × P × P."""
    count = planes.shape[1]
    return F.conv2d(planes, kernel.expand(count, 1, 3, 3), padding=1, groups=count)


class SpectralFilters(nn.Module):
    """Patches to a volume, N × C × P × P × S."""

    def __init__(self, width: int) -> None:
        super().__init__()
        part = width // len(LENGTHS)
        self.project = nn.Conv1d(1, width, 7, stride=2)
        self.filters = nn.ModuleList(nn.Conv1d(part, part, n, padding=n // 2, groups=part) for n in LENGTHS)
        self.norm = nn.BatchNorm3d(width)

    def filtered(self, spectra: Tensor) -> Tensor:
        parts = self.project(spectra[:, None]).chunk(len(LENGTHS), 1)
        return torch.cat([conv(part) for conv, part in zip(self.filters, parts, strict=True)], 1)

    def forward(self, patches: Tensor) -> Tensor:
        # The filters are affine, so their answers to zero and to each band alone give them as one matrix.
        bands = patches.shape[1]
        answers = self.filtered(torch.eye(bands + 1, bands, device=patches.device, dtype=patches.dtype)).mT.flatten(1)
        features = F.linear(patches.permute(0, 2, 3, 1), (answers[:-1] - answers[-1]).T, answers[-1])
        return F.relu6(self.norm(features.unflatten(3, (-1, self.norm.num_features)).movedim(4, 1)))


class Convolutions(nn.Module):
    """A volume to N × C × P × P."""

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.depthwise, self.pointwise = nn.Conv3d(width, width, 3, padding=1, groups=width), nn.Conv3d(width, width, 1)
        self.collapse = nn.Conv3d(width, width, (3, 3, length), padding=(1, 1, 0), groups=width)
        self.norm, self.last_norm = nn.BatchNorm3d(width), nn.BatchNorm2d(width)

    def forward(self, volume: Tensor) -> Tensor:
        assert self.depthwise.bias is not None and self.collapse.bias is not None
        mixing = self.pointwise.weight
        bias = F.linear(self.depthwise.bias, mixing.flatten(1), self.pointwise.bias)
        mixed = F.conv3d(volume, mixing * self.depthwise.weight[:, 0], bias, padding=1)
        maps = merge_bands(volume + F.relu6(self.norm(mixed)))
        kernels = self.collapse.weight.movedim(4, 0).flatten(0, 1)
        planes = as_tokens(F.conv2d(maps, kernels, padding=1, groups=len(kernels)))
        sums = planes.unflatten(2, (-1, volume.shape[1])).sum(2) + self.collapse.bias
        return F.relu6(self.last_norm(as_map(sums)))


class Transformer(nn.Module):
    """A volume to N × C × P × P. A token is a band, and its features are the pixels."""

    def __init__(self, width: int, length: int, patch: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, nn.Dropout(dropout)
        self.enter = nn.Conv1d(width, 1, 7, padding=3)
        self.qkv = nn.Conv2d(1, 3 * heads, 3, padding=1, bias=False)
        self.shorten = nn.Conv1d(2 * heads, 2 * heads, 3, stride=4, padding=1, groups=2 * heads, bias=False)
        self.project, self.norm = nn.Conv2d(heads, 1, 3, padding=1, bias=False), nn.LayerNorm([patch, patch])
        self.feed = nn.Conv2d(1, 1, 3, padding=1, bias=False)
        self.collapse = nn.Sequential(nn.Conv2d(length, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU6())

    def attention(self, planes: Tensor) -> Tensor:
        qkv = self.dropout(torch.stack([as_tokens(_on_planes(planes, kernel)) for kernel in self.qkv.weight], 1))
        q, kv = qkv.split([self.heads, 2 * self.heads], 1)  # N × heads × P² × S
        k, v = F.conv2d(kv, self.shorten.weight[:, :, None], None, (1, 4), (0, 1), groups=2 * self.heads).chunk(2, 1)
        read = v @ (k.mT @ q / planes.shape[2]).softmax(2)
        heads = zip(read.unbind(1), self.project.weight[0], strict=True)
        projected = torch.stack([_on_planes(as_map(head.contiguous()), kernel) for head, kernel in heads]).sum(0)
        return self.norm(self.dropout(projected))

    def forward(self, volume: Tensor) -> Tensor:
        assert self.enter.bias is not None
        identity = torch.eye(volume.shape[4], device=volume.device, dtype=volume.dtype)[:, None]
        matrix = F.conv_transpose1d(identity, self.enter.weight, padding=3).mT.flatten(1)  # S × S · C
        planes = as_map(F.linear(as_tokens(merge_bands(volume)), matrix) + self.enter.bias)
        planes = planes + self.attention(planes)
        return self.collapse(planes + self.dropout(F.relu6(_on_planes(planes, self.feed.weight[0]))))


class DBCTNetModule(nn.Module):
    def __init__(self, shape: Shape, setting: "DBCTNet") -> None:
        super().__init__()
        width, hidden, length = setting.width, setting.hidden, (shape.channels - 7) // 2 + 1
        self.filters, self.convolutions = SpectralFilters(width), Convolutions(width, length)
        self.transformer = Transformer(width, length, setting.patch, setting.heads, setting.dropout)
        self.head = nn.Sequential(nn.Conv2d(2 * width, hidden, 1), nn.BatchNorm2d(hidden), nn.ReLU6())
        self.head.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(hidden, shape.classes)])

    def forward(self, patches: Tensor) -> Tensor:
        volume = self.filters(patches)
        return self.head(torch.cat([self.convolutions(volume), self.transformer(volume)], 1))


@register
class DBCTNet(Network):
    """A very small two-branch network of 3D convolutions and convolutional attention, with a focal loss."""

    name = "dbctnet"
    citation = "Xu, Dong, Li, Peng, Sun and Xu, IEEE TGRS 62, 2024"
    min_bands = 7
    epochs = 300
    batch_size = 128
    weight_decay = 1e-3
    schedule = "cosine"
    warmup = 0.1
    width: int = param(16, "channels; a multiple of 4", low=4)
    heads: int = param(2, low=1, high=16)
    hidden: int = param(16, "channels after the branches are joined", low=1)
    dropout: float = param(0.1, low=0, high=0.95)
    focus: float = param(0.4, "exponent of the focal loss", low=0, high=10)
    space = {
        "lr": Range(1e-4, 1e-2, log=True),
        "batch_size": [32, 64, 128],
        "patch": Range(5, 13),
        "width": [8, 16, 32],
        "hidden": [16, 32, 64],
        "dropout": Range(0.0, 0.3),
        "focus": Range(0.0, 2.0),
    }

    def problem(self, shape: Shape) -> str | None:
        if self.width % len(LENGTHS):
            return f"dbctnet's width of {self.width} must divide by {len(LENGTHS)}"
        return super().problem(shape)

    def build(self, shape: Shape) -> nn.Module:
        return DBCTNetModule(shape, self)

    def phases(self, train: Pixels) -> Iterator[Recipe]:
        counts = np.bincount(train.labels)
        weights = counts[counts > 0].mean() / np.maximum(counts, 1)
        self._weights = torch.tensor(weights, dtype=torch.float32, device=self.device)
        yield self.recipe

    def loss(self, patches: Tensor, labels: Tensor) -> Tensor:
        logits = self.module(patches)
        doubt = 1 - logits.softmax(1).gather(1, labels[:, None])[:, 0]
        losses = F.cross_entropy(logits, labels, reduction="none", label_smoothing=self.label_smoothing)
        # The power's slope is infinite at zero.
        return (self._weights[labels] * doubt.clamp(min=1e-7) ** self.focus * losses).mean()
