"""Mamba (Gu and Dao, 2023). N is the batch, L the length, D the width, E the channels and S the state size."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.kernels.scan.selective import selective_scan
from hsitune.kernels.tokens import causal_conv


class SelectiveScan(nn.Module):
    """N × L × E to the same: the scan with its input-dependent step, B and C, and its skip gain."""

    def __init__(self, channels: int, state: int, rank: int) -> None:
        super().__init__()
        self.parts = [rank, state, state]
        self.select = nn.Linear(channels, sum(self.parts), bias=False)
        self.step = nn.Linear(rank, channels)
        self.log_rates = nn.Parameter(torch.arange(1.0, state + 1).log().repeat(channels, 1))
        self.skip = nn.Parameter(torch.ones(channels))
        vars(self.log_rates)["no_weight_decay"] = vars(self.skip)["no_weight_decay"] = True
        with torch.no_grad():
            steps = torch.empty(channels).uniform_(math.log(1e-3), math.log(0.1)).exp()
            self.step.bias.copy_(steps.expm1().log())

    def forward(self, x: Tensor) -> Tensor:
        code, B, C = self.select(x).split(self.parts, -1)
        return selective_scan(x, self.step(code), -self.log_rates.exp(), B, C, self.skip)


class CausalConv(nn.Conv1d):
    """N × L × E to the same: each channel by itself, over its token and those before."""

    def __init__(self, channels: int, taps: int) -> None:
        super().__init__(channels, channels, taps, groups=channels)

    def forward(self, input: Tensor) -> Tensor:
        return causal_conv(input, self.weight, self.bias)


class Mamba(nn.Module):
    """N × L × D to the same."""

    def __init__(self, width: int, state: int = 16) -> None:
        super().__init__()
        channels = 2 * width
        self.expand = nn.Linear(width, 2 * channels, bias=False)
        self.conv = CausalConv(channels, 4)
        self.scan = SelectiveScan(channels, state, math.ceil(width / 16))
        self.project = nn.Linear(channels, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        x, gate = self.expand(tokens).chunk(2, -1)
        return self.project(self.scan(F.silu(self.conv(x))) * F.silu(gate))
