"""ABLSTM: the centre pixel's spectrum, weighted by its patch and then by itself, is read by a two-way LSTM.

Departures: the second pool is a global maximum, which equals the original's for patches of 7 to 10 and allows any
from 3. The rate follows a cosine, where the original divides it by ten on a plateau.
"""

import math

import torch
from torch import Tensor, nn

from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class ABLSTMModule(nn.Module):
    def __init__(self, shape: Shape, hidden: int, depth: int, expansion: float, dropout: float) -> None:
        super().__init__()
        bands, width = shape.channels, math.ceil(expansion * shape.channels)
        self.spatial = nn.Sequential(nn.Conv2d(bands, width, 3, 2, 1), nn.BatchNorm2d(width), nn.MaxPool2d(2))
        self.spatial.extend([nn.PReLU(), nn.Conv2d(width, bands, 3, padding=1), nn.BatchNorm2d(bands)])
        self.spatial.extend([nn.AdaptiveMaxPool2d(1), nn.PReLU(), nn.Flatten()])
        self.spectral = nn.Sequential()
        for _ in range(2):
            self.spectral.extend([nn.Conv1d(1, 1, 1), nn.BatchNorm1d(1), nn.PReLU()])
        self.lstm = nn.LSTM(1, hidden, depth, dropout=dropout if depth > 1 else 0, bidirectional=True)
        self.head = nn.Linear(2 * hidden, shape.classes)
        for name, weight in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(weight)
            elif weight.ndim > 1:
                (nn.init.xavier_normal_ if weight.ndim == 2 else nn.init.kaiming_normal_)(weight)

    def forward(self, patches: Tensor) -> Tensor:
        centre = patches.shape[2] // 2
        spectra = (patches[:, :, centre, centre] * (1 + self.spatial(patches)))[:, None]  # N × 1 × B
        spectra = spectra * (1 + self.spectral(spectra))
        _, (final, _) = self.lstm(spectra.permute(2, 0, 1))
        return self.head(torch.cat([final[-2], final[-1]], 1))


@register
class ABLSTM(Network):
    """A bidirectional LSTM along the spectrum, with spatial and spectral attention."""

    name = "ablstm"
    citation = "Mei, Li, Liu, Cai and Du, IEEE TGRS, 2021"
    min_patch = 3
    replays = False  # cuDNN seeds an LSTM's dropout in a way that cannot be recorded
    epochs = 500
    weight_decay = 5e-4
    schedule = "cosine"
    hidden: int = param(64, "state size of each direction", low=1)
    depth: int = param(2, "LSTM layers", low=1, high=8)
    expansion: float = param(2.0, "width of the spatial attention, over the band count", positive=True, high=16)
    dropout: float = param(0.5, "between LSTM layers", low=0, high=0.95)
    space = {
        "lr": Range(1e-4, 1e-2, log=True),
        "patch": Range(7, 13),
        "hidden": [32, 64, 128],
        "depth": [1, 2, 3],
        "expansion": [0.5, 1.0, 2.0],
        "dropout": Range(0.0, 0.6),
    }

    def build(self, shape: Shape) -> nn.Module:
        return ABLSTMModule(shape, self.hidden, self.depth, self.expansion, self.dropout)
