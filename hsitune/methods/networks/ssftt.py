"""SSFTT: a 3D and a 2D convolution, whose pixels are pooled into a few tokens for a small transformer.

The paper feeds it 30 whitened principal components: put `pca` before it. Departure: the 2D convolution's input follows
the band count. As in the original, attention is scaled by the whole width, not by a head's.
"""

from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.kernels.packed.entry import packed
from hsitune.kernels.tokens import as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.layers.transformer import ClassToken, EncoderLayer, Tokenizer, heads_problem
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class VolumeConv(nn.Conv3d):
    """Of N × 1 × B × P × P. The weights are stored with the bands as their last axis."""

    def forward(self, input: Tensor) -> Tensor:
        return F.conv3d(input, self.weight.movedim(4, 2), self.bias)


class MapConv(nn.Conv2d):
    """Of a volume's C · B planes. The weights are stored band after band."""

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight.unflatten(1, input.shape[2:0:-1]).transpose(1, 2).flatten(1, 2)
        return F.conv2d(input.flatten(1, 2), weight, self.bias)


class SSFTTModule(nn.Module):
    def __init__(self, shape: Shape, setting: "SSFTT") -> None:
        super().__init__()
        width = setting.width
        self.volumes = nn.Sequential(VolumeConv(1, 8, 3), nn.BatchNorm3d(8), nn.ReLU(inplace=True))
        self.maps = nn.Sequential(MapConv(8 * (shape.channels - 2), width, 3), nn.BatchNorm2d(width), nn.ReLU())
        self.tokenizer = Tokenizer(setting.tokens, width)
        self.class_token = ClassToken(setting.tokens, width, setting.dropout, deviations=(0, 0.02))
        self.layers = nn.ModuleList(
            EncoderLayer(width, setting.heads, setting.hidden, setting.dropout, bias=True, scale=width**-0.5)
            for _ in range(setting.depth)
        )
        self.head = nn.Linear(width, shape.classes)
        nn.init.xavier_uniform_(self.head.weight)

    def forward(self, patches: Tensor) -> Tensor:
        maps = self.maps(self.volumes(packed(patches)[:, None]))
        tokens = self.class_token(self.tokenizer(as_tokens(maps)))
        for layer in self.layers:
            tokens = layer(tokens, last=layer is self.layers[-1])
        return self.head(tokens[:, 0])


@register
class SSFTT(Network):
    """Convolutions, a learned tokenizer and a small transformer; made for 30 principal components."""

    name = "ssftt"
    citation = "Sun, Zhao, Zheng and Wu, IEEE TGRS, 2022"
    min_patch = 5
    min_bands = 3
    patch = 13
    tokens: int = param(4, low=1, high=256)
    depth: int = param(1, "encoder layers", low=1, high=12)
    width: int = param(64, "features of a token", low=1)
    heads: int = param(8, low=1)
    hidden: int = param(8, "width of each layer's perceptron", low=1)
    dropout: float = param(0.1, low=0, high=0.95)
    space = {
        "lr": Range(1e-4, 1e-2, log=True),
        "patch": Range(7, 17),
        "tokens": [2, 4, 8, 16],
        "depth": [1, 2, 3],
        "width": [32, 64, 128],
        "hidden": [8, 32, 128],
        "dropout": Range(0.0, 0.3),
    }

    def problem(self, shape: Shape) -> str | None:
        return heads_problem(self.name, self.width, self.heads) or super().problem(shape)

    def build(self, shape: Shape) -> nn.Module:
        return SSFTTModule(shape, self)
