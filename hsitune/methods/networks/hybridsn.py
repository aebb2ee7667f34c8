"""HybridSN: three 3D convolutions, one 2D convolution and a perceptron. No layer pads.

The paper feeds it 30 whitened principal components: put `pca` before it. Departure: it returns logits, where the
original ends in a softmax.
"""

from itertools import pairwise

from torch import Tensor, nn

from hsitune.kernels.tokens import as_tokens
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.layers.volumes import as_volume, merge_bands
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


class HybridSNModule(nn.Module):
    def __init__(self, shape: Shape, patch: int, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.volumes = nn.Sequential()
        for inputs, outputs, bands in ((1, 8, 7), (8, 16, 5), (16, 32, 3)):
            self.volumes.extend([nn.Conv3d(inputs, outputs, (3, 3, bands)), nn.ReLU(inplace=True)])
        self.maps = nn.Sequential(nn.Conv2d(32 * (shape.channels - 12), width, 3), nn.ReLU(inplace=True))
        self.head = nn.Sequential()
        for inputs, outputs in pairwise((width * (patch - 8) ** 2, hidden, 128)):
            self.head.extend([nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(dropout)])
        self.head.append(nn.Linear(128, shape.classes))
        for weight in self.parameters():  # as Keras starts them
            (nn.init.xavier_uniform_ if weight.ndim > 1 else nn.init.zeros_)(weight)

    def forward(self, patches: Tensor) -> Tensor:
        maps = self.maps(merge_bands(self.volumes(as_volume(patches))))
        return self.head(as_tokens(maps).flatten(1))


@register
class HybridSN(Network):
    """3D, then 2D convolutions; made for 30 principal components."""

    name = "hybridsn"
    citation = "Roy, Krishna, Dubey and Chaudhuri, IEEE GRSL, 2020"
    min_patch = 9
    min_bands = 13
    patch = 25
    batch_size = 256
    width: int = param(64, "channels of the 2D convolution", low=1)
    hidden: int = param(256, "width of the first linear layer", low=1)
    dropout: float = param(0.4, low=0, high=0.95)
    space = {
        "lr": Range(1e-4, 1e-2, log=True),
        "batch_size": [32, 64, 128, 256],
        "patch": Range(9, 25),
        "width": [32, 64, 128],
        "hidden": [128, 256],
        "dropout": Range(0.2, 0.6),
    }

    def build(self, shape: Shape) -> nn.Module:
        return HybridSNModule(shape, self.patch, self.width, self.hidden, self.dropout)
