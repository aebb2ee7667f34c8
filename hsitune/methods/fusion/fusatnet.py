"""FusAtNet: the cube's features under a spectral mask of its own and a spatial mask from the LiDAR, then under a third.

Departures: the original takes only patch 11. Here a pool is skipped on a map of side 1, the classifier pads once its
map is under 3 wide, and a global mean ends it. The penalty on the weights is the optimizer's weight decay. An epoch
shows each patch once, turned or flipped at random, where the original shows all four turns. The convolutions'
biases start at 1, not 0, and the last layer ten times smaller. The ReLUs then start nearly linear; otherwise seventeen
normalised layers in a row scramble their input, and a short run stays near chance.
"""

import torch
from torch import Tensor, nn

from hsitune.methods.base import Shape
from hsitune.methods.fusion.base import PATCH_SPACE, FusionNetwork, Sources, as_in_tensorflow, scaled
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


def unit(inputs: int, outputs: int, padding: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=padding), nn.ReLU(inplace=True), nn.BatchNorm2d(outputs))


class Pair(nn.Module):
    """Two units in a row, with both outputs concatenated."""

    def __init__(self, inputs: int, first: int, second: int) -> None:
        super().__init__()
        self.first, self.second = unit(inputs, first), unit(first, second)

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        return torch.cat([x, self.second(x)], 1)


class FusAtNetModule(nn.Module):
    def __init__(self, shape: Shape, patch: int, factor: float) -> None:
        super().__init__()
        self.sources = Sources(shape)
        narrow, middle, wide = (scaled(channels, factor) for channels in (128, 256, 1024))

        def features(inputs: int) -> nn.Module:
            return nn.Sequential(unit(inputs, middle), *(unit(middle, middle) for _ in range(4)), unit(middle, wide))

        def spatial_mask(inputs: int) -> nn.Module:
            pairs = Pair(inputs, narrow, narrow), Pair(2 * narrow, narrow, middle)
            return nn.Sequential(*pairs, unit(narrow + middle, middle), unit(middle, wide))

        pools = [nn.MaxPool2d(2) if patch >= least else nn.Identity() for least in (2, 4, 8)]
        self.features, self.spatial_mask = features(self.sources.hsi), spatial_mask(self.sources.lidar)
        self.spectral_mask = nn.Sequential(
            Pair(self.sources.hsi, middle, middle),
            pools[0],
            Pair(2 * middle, middle, middle),
            pools[1],
            unit(2 * middle, middle),
            unit(middle, wide),
            pools[2],
        )
        self.joint_features, self.joint_mask = (
            features(shape.channels + 2 * wide),
            spatial_mask(shape.channels + 2 * wide),
        )
        widths = wide, middle, middle, middle, middle, wide
        self.classifier = nn.Sequential(*(unit(widths[n], widths[n + 1], int(patch - 2 * n < 3)) for n in range(5)))
        self.scores = nn.Linear(wide, shape.classes)

    def forward(self, patches: Tensor) -> Tensor:
        hsi, lidar = self.sources.split(patches)
        features = self.features(hsi)
        spectral = features * self.spectral_mask(hsi).mean((2, 3), keepdim=True)
        joint = torch.cat([patches, spectral, features * self.spatial_mask(lidar)], 1)
        return self.scores(self.classifier(self.joint_features(joint) * self.joint_mask(joint)).mean((2, 3)))


@register
class FusAtNet(FusionNetwork):
    """Deep convolutional features under attention masks from both sources. At full width it wants a GPU."""

    name = "fusatnet"
    citation = "Mohla, Pande, Banerjee and Chaudhuri, CVPR Workshops, 2020"
    scaling = "minmax"
    patch = 11
    epochs = 20
    lr = 2e-5
    optimizer = "nadam"
    weight_decay = 0.02  # the gradient of 0.01 × the sum of squares
    augment = True
    width: float = param(1.0, "factor on every layer's channels; the cost goes with its square", positive=True, high=4)
    space = PATCH_SPACE | {
        "lr": Range(1e-5, 1e-3, log=True),
        "weight_decay": Range(2e-5, 2e-2, log=True),
        "width": [0.125, 0.25, 0.5, 1.0],
    }

    def build(self, shape: Shape) -> nn.Module:
        module = as_in_tensorflow(FusAtNetModule(shape, self.patch, self.width), nn.init.xavier_uniform_)
        for layer in module.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.ones_(layer.bias)
        module.scores.weight.detach().mul_(0.1)
        return module
