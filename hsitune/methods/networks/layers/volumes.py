"""Patches as a volume, laid out with the channels innermost, which is fastest."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def as_volume(patches: Tensor) -> Tensor:
    """N × 1 × P × P × B, whose channel's stride of 1 tells the convolutions to keep their channels innermost."""
    return patches.permute(0, 2, 3, 1).contiguous().view(len(patches), *patches.shape[2:], -1, 1).movedim(4, 1)


def merge_bands(volume: Tensor) -> Tensor:
    """A map of B · C features, band after band."""
    return volume.contiguous(memory_format=torch.channels_last_3d).movedim(1, 4).flatten(3).permute(0, 3, 1, 2)


class NarrowConv3d(nn.Conv3d):
    """It keeps the size, and has too few channels to fill a GPU's matrix units.

    There the last axis joins the channels. That leaves a 2D convolution whose weights are banded along that axis.
    """

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__(inputs, outputs, side, padding=side // 2, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        return self.folded(input) if self.weight.is_cuda else super().forward(input)

    def folded(self, volume: Tensor) -> Tensor:
        length, side = volume.shape[4], self.kernel_size[2]
        places, taps = (torch.arange(count, device=volume.device) for count in (length, side))
        band = (places - places[:, None])[..., None] == taps - side // 2  # output place × input place × tap
        weight = torch.einsum("oidhk,xyk->xoyidh", self.weight, band.to(self.weight.dtype)).flatten(2, 3).flatten(0, 1)
        planes = volume.movedim(1, 4).contiguous().flatten(3).movedim(3, 1)
        return F.conv2d(planes, weight, padding=side // 2).movedim(1, 3).unflatten(3, (length, -1)).movedim(4, 1)
