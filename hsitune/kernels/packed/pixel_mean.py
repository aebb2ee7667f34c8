"""Dropout, then the mean over the pixels of a packed batch."""

import numpy as np
import torch
from torch import Tensor


def pixel_mean(packed: Tensor, dropout: float) -> Tensor:
    """(groups · LANES) × channels. Each of torch's random numbers makes four draws, so the rate is kept to 16 bits."""
    x = packed.flatten(2, -2)
    if dropout:
        draws = torch.empty(x.numel() // 4, dtype=torch.int64).random_(-(2**63), None).numpy().view(np.int16)
        x = x * torch.from_numpy((draws >= round((dropout - 0.5) * 2**16)).astype(np.float32).reshape(x.shape))
    return (x.sum(2) / (x.shape[2] * (1 - dropout))).flatten(1).T
