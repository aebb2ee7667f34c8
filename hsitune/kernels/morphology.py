"""Grey-scale dilation with learned offsets, across channels.

y[n, o, i, j] = the maximum over c, u and v of padded x[n, c, i + u, j + v] + offsets[o, c, u, v]
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from hsitune.kernels.threads import spread


def dilate(x: Tensor, offsets: Tensor) -> Tensor:
    """x is N × C × H × W and offsets O × C × K × K, with K odd. Padding is zero. Returns N × O × H × W."""
    if not x.is_cpu or x.dtype != torch.float32:
        return reference_dilate(x, offsets)
    from hsitune.kernels.morphology_numba import find_winners

    samples, _, height, width = x.shape
    side, weights = offsets.shape[2], offsets.flatten(1)
    # With the samples innermost, a tap of the window reads one long run of memory for a whole row of the output.
    padded = F.pad(x, [side // 2] * 4).permute(1, 2, 3, 0).contiguous()
    places = torch.arange(padded.numel()).view(padded.shape)
    taps, pixels = places[:, :side, :side, 0].flatten(), places[0, :height, :width].flatten(1)
    winners = torch.empty(len(weights), *pixels.shape, dtype=torch.int32)
    arrays = padded.detach().view(-1), weights.detach(), taps, pixels[:, 0].contiguous(), winners
    spread(find_winners, len(weights), *(array.numpy() for array in arrays))
    # The winning terms again, in torch, which then knows their gradients.
    chosen = winners.flatten(1).long()
    sources = (taps.take(chosen) + pixels.flatten()).flatten()
    y = padded.view(-1).gather(0, sources).view_as(chosen) + weights.gather(1, chosen)
    return y.view(-1, height, width, samples).permute(3, 0, 1, 2).contiguous()


def reference_dilate(x: Tensor, offsets: Tensor) -> Tensor:
    side = offsets.shape[2]
    windows = F.unfold(x, side, padding=side // 2)
    return (windows[:, None] + offsets.flatten(1)[..., None]).max(2).values.unflatten(2, x.shape[2:])
