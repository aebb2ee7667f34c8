"""HSIMamba as released: despite its name it has no scan, and is a two-path perceptron on the flattened patch.

Departures: convolutions that only ever see a single position are linear layers, which drops 1.6M weights that meet
nothing but padding. The bands are scaled. The original's 50 epochs over six flipped and turned copies of each patch are
300 epochs with a random flip and quarter turn, and the best epoch is chosen on pixels that it does not train on.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from hsitune.kernels.tokens import as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class Path(nn.Module):
    def __init__(self, inputs: int, hidden: int, width: int) -> None:
        super().__init__()
        self.enter = nn.Sequential(nn.Linear(inputs, hidden), nn.Linear(hidden, hidden))
        self.offsets, self.leave = nn.Parameter(torch.randn(hidden, hidden)), nn.Linear(hidden, width)

    def forward(self, x: Tensor, steps: Tensor) -> Tensor:
        # The mean of tanh(value + step · offset), as 2 · sigmoid(2 · the same) - 1, which torch computes faster.
        doubled = 2 * self.enter(x)[..., None] + 2 * steps[:, None] * self.offsets
        return self.leave(doubled.sigmoid_().sum(2) * (2 / len(steps)) - 1)


class HSIMambaModule(nn.Module):
    def __init__(self, shape: Shape, setting: "HSIMamba") -> None:
        super().__init__()
        inputs, hidden, width = shape.channels * setting.patch**2, setting.hidden, setting.width
        self.norm, self.steps = nn.LayerNorm(inputs), nn.Parameter(torch.full((hidden,), 0.01))
        self.forwards, self.backwards = Path(inputs, hidden, width), Path(inputs, hidden, width)
        self.head = nn.Sequential()
        for before, after in pairwise((width, 256, 512)):
            self.head.extend([nn.Linear(before, after), nn.ReLU(), nn.BatchNorm1d(after)])
        self.head.extend([nn.Linear(512, setting.head_width), nn.ReLU(), nn.Dropout(setting.dropout)])
        self.head.append(nn.Linear(setting.head_width, shape.classes))

    def forward(self, patches: Tensor) -> Tensor:
        x = self.norm(as_tokens(patches).flatten(1))
        return self.head(self.forwards(x, self.steps) + self.backwards(x, self.steps))


@register
class HSIMamba(Network):
    """A two-path perceptron on the whole patch; it has no scan."""

    name = "hsimamba"
    citation = "Yang et al., HSIMamba, arXiv:2404.00272, 2024"
    patch = 7
    epochs = 300
    batch_size = 32
    lr = 1e-5
    augment = True
    hidden: int = param(256, "width within each path", low=1, high=1024)
    width: int = param(128, "width of each path's output", low=1)
    head_width: int = param(1024, "width of the last hidden layer", low=1)
    dropout: float = param(0.4, low=0, high=0.95)
    space = {
        "lr": Range(1e-5, 1e-3, log=True),
        "patch": Range(3, 9),
        "hidden": [64, 128, 256],
        "width": [64, 128, 256],
        "head_width": [256, 512, 1024],
        "dropout": Range(0.2, 0.6),
    }

    def build(self, shape: Shape) -> nn.Module:
        return HSIMambaModule(shape, self)
