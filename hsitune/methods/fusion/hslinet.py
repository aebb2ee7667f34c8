"""HSLiNet: the bands and the LiDAR stacked, through a forward and a reversed stream, with a spatial block.

The released code and the paper describe different networks, and `variant` picks one. The paper gives no sizes and no
patch, so its variant is a reconstruction, and so is the released one with both streams off.

Departures: each channel is standardised, not each position of each channel. Patches are flipped and turned by right
angles, never by 45°. Under three channels there is no layer norm, which would erase them. C is the channel count,
T = P² the pixel count and H the streams' width.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.kernels.tokens import as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.fusion.base import PATCH_SPACE, FusionNetwork
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class Stream(nn.Module):
    """Equations 1 to 5 for one direction: N × T × C to the mean state, N × H."""

    def __init__(self, channels: int, width: int, released: bool, deviation: float) -> None:
        super().__init__()
        self.released = released
        self.project = nn.Linear(channels, width)
        self.conv = nn.Conv1d(width, width, 3, padding=1)  # along the pixels
        self.matrix = nn.Parameter(deviation * torch.randn(width, width))

    def forward(self, pixels: Tensor, delta: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
        """Of `pixels` · gain + shift."""
        # All is linear up to the activation, so the weights are multiplied out: a tap costs C × H a pixel, not H × H,
        # and the pixels need no gradient. A channel of ones carries the biases, which the zero padding must not get.
        project = torch.cat([self.project.weight * gain, self.project(shift)[:, None]], 1)  # H × (C + 1)
        taps = self.conv.weight.mT.clone(memory_format=torch.contiguous_format)  # H × 3 × H
        if self.released:
            taps[:, 1] += self.matrix
        # As 2D convolutions, torch hands both products to oneDNN, which on AMD processors is twice as fast as MKL.
        rows = taps.view(math.gcd(len(taps), 16), -1, len(taps))  # it is slow on many short rows
        taps = _as_rows(as_tokens(F.conv2d(_as_rows(rows), project.T[..., None, None])).reshape(len(taps), 3, -1))
        bias = self.conv.get_parameter("bias") + (delta if self.released else 0)
        mixed = as_tokens(F.conv2d(_as_rows(F.pad(pixels, (0, 1), value=1.0)), taps, bias, padding=(0, 1)))
        return torch.tanh(mixed if self.released else F.silu(mixed) + self.matrix @ delta).mean(1)


def _as_rows(tokens: Tensor) -> Tensor:
    """N × T × D to maps of one row, N × D × 1 × T, with their channels innermost."""
    return tokens[:, None].permute(0, 3, 1, 2)


class Streams(nn.Module):
    """N × C × P × P to the sum of the streams, N × `outputs`. Only the released ones each end in a linear layer."""

    def __init__(self, channels: int, network: "HSLiNet", reverse: list[bool]) -> None:
        super().__init__()
        released, width = network.variant == "released", network.width
        deviation = width**-0.5 if network.scale_matrices else 1.0
        self.reverse, self.outputs = reverse, network.features if released else width
        self.norm = nn.LayerNorm(channels) if channels > 2 else nn.Identity()
        self.delta = nn.Parameter(torch.full((width,), 0.01))
        self.streams = nn.ModuleList(Stream(channels, width, released, deviation) for _ in reverse)
        self.ends = nn.ModuleList(nn.Linear(width, self.outputs) if released else nn.Identity() for _ in reverse)

    def forward(self, patches: Tensor) -> Tensor:
        pixels = as_tokens(patches)
        gain, shift = pixels.new_ones(pixels.shape[2]), pixels.new_zeros(pixels.shape[2])
        if isinstance(self.norm, nn.LayerNorm):
            pixels, gain, shift = F.layer_norm(pixels, gain.shape, eps=self.norm.eps), self.norm.weight, self.norm.bias
        states = [
            end(stream(pixels.flip(2) if reverse else pixels, self.delta, gain, shift))
            for reverse, stream, end in zip(self.reverse, self.streams, self.ends, strict=True)
        ]
        return torch.stack(states).sum(0)


class PointConv(nn.Conv2d):
    """A 3 × 3 convolution. On a 1 × 1 map only its centre tap acts, and only that is computed."""

    def __init__(self, inputs: int, outputs: int, dilation: int = 1) -> None:
        super().__init__(inputs, outputs, 3, padding=dilation, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[2] > 1:
            return super().forward(x)
        return F.linear(x.flatten(1), self.weight[..., 1, 1], self.bias)[..., None, None]


class ReleasedModule(nn.Module):
    """The spatial block follows the streams, on a 1 × 1 map. With no stream it takes the patch."""

    def __init__(self, shape: Shape, streams: Streams | None, spatial: bool, dropout: float) -> None:
        super().__init__()
        self.streams, self.spatial = streams, nn.Sequential()
        width = streams.outputs if streams else shape.channels
        for outputs, dilation in ((256, 1), (512, 2)) if spatial else ():
            self.spatial.extend([PointConv(width, outputs, dilation), nn.ReLU(), nn.BatchNorm2d(outputs)])
            width = outputs
        self.head = nn.Sequential(
            nn.Linear(width, 1024), nn.ReLU(), nn.Dropout(dropout), nn.Linear(1024, shape.classes)
        )

    def forward(self, patches: Tensor) -> Tensor:
        x = self.streams(patches)[..., None, None] if self.streams else patches
        return self.head(self.spatial(x).mean((2, 3)))


class PaperModule(nn.Module):
    """Equations 6 to 8: the spatial block takes the patch, beside the streams."""

    def __init__(self, shape: Shape, streams: Streams | None, spatial: bool, features: int) -> None:
        super().__init__()
        self.parts = nn.ModuleList([streams] if streams else [])
        if spatial:
            conv = nn.Conv2d(shape.channels, features, 3, padding=1)
            self.parts.append(nn.Sequential(conv, nn.BatchNorm2d(features), nn.ReLU(), nn.AdaptiveAvgPool2d(1)))
        width = (streams.outputs if streams else 0) + spatial * features
        self.head = nn.Sequential(nn.Linear(width, features), nn.Linear(features, shape.classes))

    def forward(self, patches: Tensor) -> Tensor:
        return self.head(torch.cat([part(patches).flatten(1) for part in self.parts], 1))


@register
class HSLiNet(FusionNetwork):
    """Forward and reversed streams over the stacked sources, and a spatial block: as released, or as in the paper."""

    name = "hslinet"
    citation = "Yang, Wang, Sui, Long and Zhou, HSLiNets, 2024"
    patch = 5
    batch_size = 32
    lr = 1e-4
    augment = True
    variant: str = param(
        "released", "the network in the code, or a reconstruction of the paper's", choices=("released", "paper")
    )
    forward_stream: bool = param(True)
    reversed_stream: bool = param(True)
    spatial_block: bool = param(True)
    width: int = param(512, "features inside a stream", low=1)
    features: int = param(256, "features that the streams (released) or the spatial block (paper) give", low=1)
    scale_matrices: bool = param(False, "start the streams' matrices small enough not to saturate the tanh")
    dropout: float = param(0.4, low=0, high=0.95, when={"variant": ("released",)})
    space = PATCH_SPACE | {
        "patch": Range(1, 11, step=2),
        "variant": ["released", "paper"],
        "width": [64, 128, 256, 512],
        "features": [64, 128, 256],
        "scale_matrices": [False, True],
        "dropout": Range(0.0, 0.5),
    }

    def problem(self, shape: Shape) -> str | None:
        if not (self.forward_stream or self.reversed_stream or self.spatial_block):
            return "hslinet needs at least one of forward_stream, reversed_stream and spatial_block"
        return super().problem(shape)

    def build(self, shape: Shape) -> nn.Module:
        reverse = [False] * self.forward_stream + [True] * self.reversed_stream
        streams = Streams(shape.channels, self, reverse) if reverse else None
        if self.variant == "released":
            return ReleasedModule(shape, streams, self.spatial_block, self.dropout)
        return PaperModule(shape, streams, self.spatial_block, self.features)
