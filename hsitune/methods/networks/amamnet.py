"""AMamNet: a convolutional stem, then attention beside a forward and a backward Mamba over the patch's pixels.

A reconstruction: no code was published. The stem's width, its band mixer and the token layout are inferred from the
paper's parameter counts and from related networks. D is the model width and T = P² the token count.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.methods.base import Shape
from hsitune.methods.layers.mamba import Mamba
from hsitune.methods.network import Network
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class Stem3d(nn.Module):
    """Equation 5, then the band mixer. N × B × P × P to the same."""

    def __init__(self, bands: int, width: int) -> None:
        super().__init__()
        self.units = nn.Sequential()
        for inputs, side in ((1, 1), (width, 3), (width, 5)):
            conv = nn.Conv3d(inputs, width, side, padding=side // 2, bias=False)
            self.units.extend([conv, nn.BatchNorm3d(width), nn.ReLU(inplace=True)])
        self.skip = nn.Conv3d(1, width, 1, bias=False)
        self.mixer = nn.Sequential(nn.Conv2d(width * bands, bands, 1, bias=False), nn.BatchNorm2d(bands), nn.ReLU())

    def forward(self, patches: Tensor) -> Tensor:
        # Bands as the last spatial axis and channels innermost: the layout that the convolutions run fastest in.
        volume = patches.permute(0, 2, 3, 1)[:, None].contiguous(memory_format=torch.channels_last_3d)
        first = self.units[:3](volume).contiguous(memory_format=torch.channels_last_3d)
        features = (self.units[3:](first) + self.skip(volume)).permute(0, 2, 3, 4, 1)
        return self.mixer(features.flatten(3).permute(0, 3, 1, 2))


def rotate(tokens: Tensor) -> Tensor:
    """Rotary position embedding of the first D / 2 features, in adjacent pairs."""
    _, count, width = tokens.shape
    pairs = torch.arange(width // 2, device=tokens.device)
    angles = torch.arange(count, device=tokens.device)[:, None] * 10000 ** (-4 * pairs / width) * (pairs < width // 4)
    turned = torch.view_as_complex(tokens.unflatten(-1, (-1, 2))) * torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(turned).flatten(-2)


class Block(nn.Module):
    """Equations 6 and 7. N × T × D to the same."""

    def __init__(self, width: int, state: int, heads: int, patch: int) -> None:
        super().__init__()
        self.heads, self.patch = heads, patch
        self.norm = nn.LayerNorm(width)
        self.forwards, self.backwards = Mamba(width, state), Mamba(width, state)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.fusion_norm = nn.LayerNorm(width)
        self.fusion = nn.Sequential()
        for side, groups in ((1, 1), (3, width), (1, 1)):
            conv = nn.Conv2d(width, width, side, padding=side // 2, groups=groups, bias=False)
            self.fusion.extend([nn.BatchNorm2d(width), nn.GELU(), conv])

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.norm(tokens)
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        fused = tokens + attended + self.forwards(rotate(x)) + self.backwards(rotate(x.flip(1))).flip(1)
        normed = self.fusion_norm(fused)
        mixed = self.fusion(normed.unflatten(1, (self.patch, self.patch)).permute(0, 3, 1, 2))
        return fused + normed + mixed.flatten(2).mT


class AMamNetModule(nn.Module):
    def __init__(self, stem: nn.Module, blocks: list[Block], shape: Shape, width: int, dropout: float) -> None:
        super().__init__()
        self.stem, self.embed, self.blocks = stem, nn.Linear(shape.channels, width), nn.Sequential(*blocks)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, shape.classes))

    def forward(self, patches: Tensor) -> Tensor:
        tokens = self.blocks(self.embed(self.stem(patches).flatten(2).mT))
        return self.head(self.dropout(tokens).mean(1))


@register
class AMamNet(Network):
    """Attention and bidirectional Mamba after a convolutional stem (a reconstruction)."""

    name = "amamnet"
    citation = "Liu, Wang, Jia, Liu and Zhang, Atmosphere 16(5):541, 2025"
    scaling = "minmax"
    patch = 8
    epochs = 200
    lr = 5e-4
    weight_decay = 1e-3
    schedule = "cosine"
    warmup = 0.05
    depth: int = param(1, "stacked blocks", low=1, high=12)
    width: int = param(64, "features of a token", low=4)
    state_size: int = param(16, "state size of the scan", low=1, high=256)
    heads: int = param(4, low=1)
    dropout: float = param(0.5, low=0, high=0.95)
    stem_width: int = param(9, "channels of the 3D stem", low=1)
    space = {"lr": Range(1e-4, 5e-3, log=True), "depth": [1, 2, 3], "patch": Range(5, 13), "dropout": Range(0.0, 0.8)}

    def problem(self, shape: Shape) -> str | None:
        if self.width % 4 or self.width % self.heads:
            return f"amamnet's width of {self.width} must divide by 4 and by its {self.heads} heads"
        return super().problem(shape)

    def build(self, shape: Shape) -> nn.Module:
        blocks = [Block(self.width, self.state_size, self.heads, self.patch) for _ in range(self.depth)]
        return AMamNetModule(Stem3d(shape.channels, self.stem_width), blocks, shape, self.width, self.dropout)
