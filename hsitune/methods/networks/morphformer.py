"""MorphFormer: convolutions and SSFTT's tokenizer, then blocks of learned erosion and dilation read by a class token.

Departures: the original computes its position table, its first dropout and its head, and uses none of them. Here all
three are connected.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.kernels.morphology import dilate
from hsitune.kernels.tokens import as_map, as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.layers.transformer import ClassToken, Tokenizer, attend
from hsitune.methods.networks.layers.volumes import as_volume
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register

SIDE = 8  # a token's features, seen as a square image
WIDTH = SIDE**2
HEADS = 8


class Morphology(nn.Module):
    """An erosion and a dilation, each with its own convolution. N × T × 8 × 8 to N × T / 2 × 8 × 8."""

    def __init__(self, tokens: int, window: int, side: int) -> None:
        super().__init__()
        half = tokens // 2
        self.erosion, self.dilation = (nn.Parameter(torch.zeros(half, tokens, window, window)) for _ in range(2))
        self.after_erosion, self.after_dilation = (nn.Conv2d(half, half, side, padding=side // 2) for _ in range(2))
        self.norm = nn.BatchNorm2d(half)

    def forward(self, images: Tensor) -> Tensor:
        eroded, dilated = -dilate(-images, self.erosion), dilate(images, self.dilation)
        return F.gelu(self.norm(self.after_erosion(eroded) + self.after_dilation(dilated)))


class Block(nn.Module):
    def __init__(self, tokens: int, window: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.spectral, self.spatial = Morphology(tokens, window, 1), Morphology(tokens, window, 3)
        self.norm, self.class_norm = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.q, self.kv = nn.Linear(WIDTH, WIDTH, bias=False), nn.Linear(WIDTH, 2 * WIDTH, bias=False)
        self.project = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Dropout(dropout))

    def forward(self, tokens: Tensor) -> Tensor:
        first, images = tokens[:, :1], tokens[:, 1:].unflatten(2, (SIDE, SIDE))
        rest = torch.cat([self.spectral(images), self.spatial(images)], 1).flatten(2)
        x = self.norm(torch.cat([first, rest], 1))
        k, v = self.kv(x).chunk(2, -1)
        read = attend(self.q(x[:, :1]), k, v, HEADS, dropout=self.dropout * self.training)
        return torch.cat([self.class_norm(first + self.project(read)), rest], 1)


class Stem(nn.Module):
    """Patches to N × 64 × P × P."""

    def __init__(self, bands: int) -> None:
        super().__init__()
        merged = 8 * (bands - 8)
        self.conv, self.conv_norm = nn.Conv3d(1, 8, (3, 3, 9), padding=(1, 1, 0)), nn.BatchNorm2d(8)
        self.grouped = nn.Conv2d(merged, WIDTH, 3, padding=1, groups=8 if bands % 2 else 16)
        self.pointwise, self.norm = nn.Linear(merged, WIDTH), nn.BatchNorm2d(WIDTH)

    def forward(self, patches: Tensor) -> Tensor:
        count, _, side, _ = patches.shape
        features = self.conv(as_volume(patches)).permute(0, 2, 3, 1, 4).contiguous().flatten(0, 2)  # pixels × 8 × B
        tokens = self.conv_norm(features[..., None]).relu_().view(count, side**2, -1)
        return F.relu(self.norm(self.grouped(as_map(tokens)) + as_map(self.pointwise(tokens))))


class MorphFormerModule(nn.Module):
    def __init__(self, shape: Shape, tokens: int, windows: list[int], dropout: float) -> None:
        super().__init__()
        self.stem, self.tokenizer = Stem(shape.channels), Tokenizer(tokens, WIDTH)
        self.class_token = ClassToken(tokens, WIDTH, dropout, deviations=(0, 0))
        self.blocks = nn.Sequential(*(Block(tokens, window, dropout) for window in windows))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH, 1e-6), nn.Linear(WIDTH, shape.classes))

    def forward(self, patches: Tensor) -> Tensor:
        tokens = self.class_token(self.tokenizer(as_tokens(self.stem(patches))))
        return self.head(self.blocks(tokens)[:, 0])


@register
class MorphFormer(Network):
    """A transformer whose tokens pass through learned erosions and dilations."""

    name = "morphformer"
    citation = "Roy, Deria, Shah, Haut, Du and Plaza, IEEE TGRS 61, 2023"
    min_bands = 9
    scaling = "minmax"
    patch = 11
    epochs = 500
    lr = 5e-4
    weight_decay = 5e-3
    schedule = "step"
    tokens: int = param(32, "even", low=2, high=256)
    depth: int = param(2, "blocks; the first has a window of 3, the others of 5", low=1, high=8)
    dropout: float = param(0.1, low=0, high=0.95)
    space = {
        "lr": Range(5e-5, 5e-3, log=True),
        "patch": Range(7, 15),
        "tokens": [16, 32, 64],
        "depth": [1, 2, 3],
        "dropout": Range(0.0, 0.3),
    }

    def problem(self, shape: Shape) -> str | None:
        if self.tokens % 2:
            return f"morphformer needs an even number of tokens, and is given {self.tokens}"
        return super().problem(shape)

    def build(self, shape: Shape) -> nn.Module:
        return MorphFormerModule(shape, self.tokens, [3] + [5] * (self.depth - 1), self.dropout)
