"""AMamNet: a convolutional stem, then attention beside a forward and a backward Mamba over the patch's pixels.

A reconstruction: no code was published. The stem's width, its band mixer and the token layout are inferred from the
paper's parameter counts and from related networks. The paper only names its 2D and separable stems; ours keep the 3D
stem's three kernel sizes and its skip. D is the model width and T = P² the token count.
"""

import torch
from torch import Tensor, nn

from hsitune.kernels.packed.entry import packed
from hsitune.kernels.tokens import as_map, as_tokens, dropout_mean, rotate, self_attention
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.layers.mamba import Mamba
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
        volume = patches[:, None]
        return self.mixer((self.units(volume) + self.skip(volume)).flatten(1, 2))


class Stem2d(nn.Module):
    """Table 8's stems with bands as channels. N × B × P × P to the same."""

    def __init__(self, bands: int, separable: bool) -> None:
        super().__init__()
        self.units = nn.Sequential()
        for side in (1, 3, 5):
            groups = bands if side == 5 or (separable and side == 3) else 1
            self.units.append(nn.Conv2d(bands, bands, side, padding=side // 2, groups=groups, bias=False))
            if separable and side > 1:
                self.units.append(nn.Conv2d(bands, bands, 1, bias=False))
            self.units.extend([nn.BatchNorm2d(bands), nn.ReLU(inplace=True)])

    def forward(self, patches: Tensor) -> Tensor:
        return self.units(patches) + patches


def rotary_angles(length: int, width: int) -> Tensor:
    """T × D / 2: how far each token's pairs of features turn. The second half of the pairs stay as they are."""
    pairs = torch.arange(width // 2)
    return torch.arange(length)[:, None] * 10000 ** (-4 * pairs / width) * (pairs < width // 4)


class Block(nn.Module):
    """Equations 6 and 7. N × T × D to the same."""

    def __init__(self, design: "AMamNet") -> None:
        super().__init__()
        self.heads, width = design.heads, design.width
        self.norm = nn.LayerNorm(width) if design.mamba or design.attention else None
        self.forwards = Mamba(width, design.state_size) if design.mamba else None
        self.backwards = Mamba(width, design.state_size) if design.mamba else None
        self.angles = nn.Buffer(rotary_angles(design.patch**2, width), persistent=False)
        self.qkv = nn.Linear(width, 3 * width, bias=False) if design.attention else None
        self.fusion = nn.Sequential()
        if design.fusion:
            self.fusion_norm = nn.LayerNorm(width)
            for side, groups in ((1, 1), (3, width), (1, 1)):
                conv = nn.Conv2d(width, width, side, padding=side // 2, groups=groups, bias=False)
                self.fusion.extend([nn.BatchNorm2d(width), nn.GELU(), conv])

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.norm(tokens) if self.norm else tokens
        if self.qkv:
            tokens = tokens + self_attention(self.qkv(x), self.heads)
        if self.forwards and self.backwards:
            tokens = tokens + self.forwards(rotate(x, self.angles))
            tokens = tokens + self.backwards(rotate(x.flip(1), self.angles)).flip(1)
        if not self.fusion:
            return tokens
        normed = self.fusion_norm(tokens)
        return tokens + normed + as_tokens(self.fusion(as_map(normed)))


class AMamNetModule(nn.Module):
    def __init__(self, design: "AMamNet", shape: Shape) -> None:
        super().__init__()
        self.stem: nn.Module = nn.Identity()
        if design.stem == "3d":
            self.stem = Stem3d(shape.channels, design.stem_width)
        elif design.stem != "none":
            self.stem = Stem2d(shape.channels, design.stem == "separable")
        self.embed = nn.Linear(shape.channels, design.width)
        self.blocks = nn.Sequential(*(Block(design) for _ in range(design.depth)))
        self.dropout = design.dropout
        self.head = nn.Sequential(nn.LayerNorm(design.width), nn.Linear(design.width, shape.classes))

    def forward(self, patches: Tensor) -> Tensor:
        tokens = self.blocks(self.embed(as_tokens(self.stem(packed(patches)))))
        return self.head(dropout_mean(tokens, self.dropout * self.training))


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
    mamba: bool = param(True, "the forward and backward Mamba branch")
    attention: bool = param(True, "the self-attention branch")
    fusion: bool = param(True, "the convolutions that follow the branches")
    stem: str = param("3d", "the kind of convolution before the blocks", choices=("3d", "2d", "separable", "none"))
    state_size: int = param(16, "state size of the scan", low=1, high=256)
    heads: int = param(4, low=1)
    dropout: float = param(0.5, low=0, high=0.95)
    stem_width: int = param(9, "channels of the 3D stem", low=1, when={"stem": ("3d",)})
    space = {"lr": Range(1e-4, 5e-3, log=True), "depth": [1, 2, 3], "patch": Range(5, 13), "dropout": Range(0.0, 0.8)}

    def problem(self, shape: Shape) -> str | None:
        if self.width % 4 or (self.attention and self.width % self.heads):
            return f"amamnet's width of {self.width} must divide by 4 and by its {self.heads} heads"
        return super().problem(shape)

    def build(self, shape: Shape) -> nn.Module:
        return AMamNetModule(self, shape)
