"""SpectralFormer: a transformer whose tokens are bands, each with its neighbours. `patch: 1` is the pixel-wise form.

Departures: the groups of bands are formed inside the network, and with `fusion` off its layers are not built.
"""

from typing import Any

import torch
from torch import Tensor, nn

from hsitune.kernels.packed.entry import packed
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.layers.transformer import ClassToken, EncoderLayer, heads_problem
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class SpectralFormerModule(nn.Module):
    def __init__(self, shape: Shape, setting: "SpectralFormer") -> None:
        super().__init__()
        width, count, self.group = setting.width, shape.channels + 1, setting.group
        self.embed = nn.Linear(self.group * setting.patch**2, width)
        self.class_token = ClassToken(shape.channels, width, setting.dropout, deviations=(1, 1))
        self.layers = nn.ModuleList(
            EncoderLayer(width, setting.heads, setting.hidden, setting.dropout, bias=False, scale=None)
            for _ in range(setting.depth)
        )
        self.fusions = nn.ModuleList(nn.Linear(2 * count, count) for _ in range(setting.fusion * (setting.depth - 2)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, shape.classes))

    def forward(self, patches: Tensor) -> Tensor:
        planes, reach = packed(patches.flatten(2)).contiguous(), self.group // 2
        groups = torch.cat([planes.roll(-shift, 1) for shift in range(-reach, reach + 1)], 2)  # N × B × G · P²
        tokens, inputs = self.class_token(self.embed(groups)), []
        for number, layer in enumerate(self.layers):
            inputs.append(tokens)
            if self.fusions and number >= 2:  # each new token mixes all tokens of this layer and of the last but one
                tokens = self.fusions[number - 2](torch.cat([tokens.mT, inputs[-3].mT], 2)).mT.contiguous()
            tokens = layer(tokens, last=layer is self.layers[-1])
        return self.head(tokens[:, 0])


@register
class SpectralFormer(Network):
    """A transformer over groups of neighbouring bands, with fusion across layers."""

    name = "spectralformer"
    citation = "Hong et al., SpectralFormer, IEEE TGRS, 2022"
    scaling = "minmax"
    patch = 7
    epochs = 300
    lr = 5e-4
    weight_decay = 5e-3
    schedule = "step"
    group: int = param(3, "neighbouring bands in a token; odd", low=1)
    depth: int = param(5, "encoder layers", low=1, high=24)
    width: int = param(64, "features of a token", low=1)
    heads: int = param(4, low=1)
    hidden: int = param(8, "width of each layer's perceptron", low=1)
    dropout: float = param(0.1, low=0, high=0.95)
    fusion: bool = param(True, "cross-layer fusion, from the third layer on")
    space = {
        "lr": Range(5e-5, 5e-3, log=True),
        "patch": Range(1, 9),
        "group": [1, 3, 5, 7],
        "depth": Range(3, 8),
        "width": [32, 64, 128],
        "hidden": [8, 32, 128],
        "dropout": Range(0.0, 0.3),
        "fusion": [True, False],
    }

    def defaults_for(self, shape: Shape) -> dict[str, Any]:
        return {"group": 1} if self.taken(shape).channels < 3 else {}

    def problem(self, shape: Shape) -> str | None:
        bands = self.taken(shape).channels
        if bands and (self.group % 2 == 0 or self.group > bands):
            return f"spectralformer's group of {self.group} must be odd, and no larger than its {bands} bands"
        return heads_problem(self.name, self.width, self.heads) or super().problem(shape)

    def build(self, shape: Shape) -> nn.Module:
        return SpectralFormerModule(shape, self)
