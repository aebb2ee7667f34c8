"""Patches as a volume, N × C × P × P × B. The bands are its last axis and the channels innermost, which is fastest."""

import torch
from torch import Tensor


def as_volume(patches: Tensor) -> Tensor:
    """With one channel, whose stride of 1 tells the convolutions to keep their channels innermost."""
    return patches.permute(0, 2, 3, 1).contiguous().view(len(patches), *patches.shape[2:], -1, 1).movedim(4, 1)


def merge_bands(volume: Tensor) -> Tensor:
    """A map of B · C features, band after band."""
    return volume.contiguous(memory_format=torch.channels_last_3d).movedim(1, 4).flatten(3).permute(0, 3, 1, 2)
