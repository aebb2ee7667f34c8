"""Views of a batch of patches. All keep a pixel's features side by side in memory, where the CPU is fastest.

A map is N × D × P × P, tokens are N × P² × D, and a volume is N × C × P × P × B: the bands are its last axis.
"""

import torch
from torch import Tensor


def as_tokens(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def as_map(tokens: Tensor) -> Tensor:
    return tokens.unflatten(1, (round(tokens.shape[1] ** 0.5), -1)).permute(0, 3, 1, 2)


def as_volume(patches: Tensor) -> Tensor:
    """With one channel, whose stride of 1 tells the convolutions to keep their channels innermost."""
    return patches.permute(0, 2, 3, 1).contiguous().view(len(patches), *patches.shape[2:], -1, 1).movedim(4, 1)


def merge_bands(volume: Tensor) -> Tensor:
    """A map of B · C features, band after band."""
    return volume.contiguous(memory_format=torch.channels_last_3d).movedim(1, 4).flatten(3).permute(0, 3, 1, 2)
