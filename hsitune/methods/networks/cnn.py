"""A plain 2D CNN, for the comparison of PCA with MNF. That paper gives no sizes or recipe, so these are our own."""

from torch import nn

from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


@register
class CNN(Network):
    """3 × 3 convolutions with batch norm, then the mean over the patch."""

    name = "cnn"
    citation = "LeCun, Bottou, Bengio and Haffner, Proceedings of the IEEE 86(11), 1998"
    epochs = 50
    lr = 3e-3
    schedule = "cosine"
    warmup = 0.1
    augment = True
    depth: int = param(3, "convolutions", low=1, high=16)
    width: int = param(64, "channels", low=1)
    dropout: float = param(0.3, low=0, high=0.95)
    space = {
        "lr": Range(3e-4, 3e-2, log=True),
        "patch": Range(3, 13),
        "depth": [2, 3, 4],
        "width": [32, 64, 128],
        "dropout": Range(0.0, 0.6),
    }

    def build(self, shape: Shape) -> nn.Module:
        module = nn.Sequential()
        for layer in range(self.depth):
            # Padding starts only where the map would vanish: until then the centre weighs most, and the work is less.
            padding = int(self.patch - 2 * layer < 3)
            conv = nn.Conv2d(self.width if layer else shape.channels, self.width, 3, padding=padding, bias=False)
            module.extend([conv, nn.BatchNorm2d(self.width), nn.ReLU(inplace=True)])
        module.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(self.dropout)])
        return module.append(nn.Linear(self.width, shape.classes))
