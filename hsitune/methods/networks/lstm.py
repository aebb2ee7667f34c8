"""A plain LSTM, for the comparison of PCA with MNF. That paper gives no sizes or recipe, so these are our own.

By default it reads the patch's spectra from the rim inwards, and ends on the pixel to classify. `sequence: bands` with
`patch: 1` is the usual spectral LSTM.
"""

import torch
from torch import Tensor, nn

from hsitune.kernels.tokens import as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class LSTMModule(nn.Module):
    order: Tensor

    def __init__(self, shape: Shape, setting: "LSTM") -> None:
        super().__init__()
        self.by_band, hidden = setting.sequence == "bands", setting.hidden
        squares = (torch.arange(setting.patch) - setting.patch // 2) ** 2
        order = (squares[:, None] + squares).flatten().argsort(descending=True, stable=True)
        self.register_buffer("order", order, persistent=False)
        self.lstm = nn.LSTM(len(order) if self.by_band else shape.channels, hidden, setting.depth)
        for name, bias in self.lstm.named_parameters():
            if name.startswith("bias_hh"):  # the forget gate starts open, so that early steps reach the loss
                nn.init.constant_(bias[hidden : 2 * hidden], 2.0)
        self.head = nn.Sequential(nn.Dropout(setting.dropout), nn.Linear(hidden, shape.classes))

    def forward(self, patches: Tensor) -> Tensor:
        pixels = as_tokens(patches)
        steps = pixels.permute(2, 0, 1) if self.by_band else pixels.transpose(0, 1).index_select(0, self.order)
        _, (final, _) = self.lstm(steps)
        return self.head(final[-1])


@register
class LSTM(Network):
    """An LSTM over the patch's pixels, or over its bands."""

    name = "lstm"
    citation = "Hochreiter and Schmidhuber, Neural Computation 9(8), 1997"
    patch = 7
    epochs = 50
    lr = 1e-2
    schedule = "cosine"
    warmup = 0.1
    augment = True
    sequence: str = param("pixels", "what a step is", choices=("pixels", "bands"))
    depth: int = param(1, "LSTM layers", low=1, high=8)
    hidden: int = param(64, "state size", low=1)
    dropout: float = param(0.3, low=0, high=0.95)
    space = {
        "lr": Range(1e-3, 3e-2, log=True),
        "patch": Range(1, 11),
        "depth": [1, 2],
        "hidden": [32, 64, 128],
        "dropout": Range(0.0, 0.6),
    }

    def build(self, shape: Shape) -> nn.Module:
        return LSTMModule(shape, self)
