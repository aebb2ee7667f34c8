"""DARecNet-BS ranks bands by the entropy of their reconstruction. L is the band count, T the tile's side.

The defaults are the released code's. Departures from it: values are scaled to [0, 1], not wrapped into 8 bits; tiles
come from the whole scene, not its labelled pixels; entropy is over a histogram of the rebuilt centre pixels, not over
distinct floating-point values. Its 1 × 3 × 3 convolutions are the same here in 2D, with the bands in the batch.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.shared.band_statistics import band_entropy
from hsitune.methods.selectors.shared.learned import LearnedSelector, evaluate
from hsitune.training.context import Context
from hsitune.training.loop import Training


class DARecNetModule(nn.Module):
    def __init__(self, bands: int) -> None:
        super().__init__()
        self.query, self.key = (nn.Conv1d(bands, max(1, bands // 8), 1) for _ in range(2))
        self.value = nn.Conv1d(bands, bands, 1)
        self.gains = nn.Parameter(torch.zeros(2))  # of the attention over positions, and over bands
        hidden = nn.Conv2d(1, 128, 3), nn.Conv2d(128, 64, 3), nn.ConvTranspose2d(64, 128, 3)
        self.decode = nn.Sequential(
            *(nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.PReLU()) for layer in hidden),
            nn.ConvTranspose2d(128, 1, 3),
            nn.BatchNorm2d(1),
        )
        for layer in self.decode:
            layer.apply(_channels_last)

    def forward(self, tiles: Tensor) -> Tensor:
        """N × L × T × T to its reconstruction."""
        x = tiles.flatten(2)
        by_position = self.value(x) @ (self.query(x).mT @ self.key(x)).softmax(-1).mT
        by_band = (-x @ x.mT).softmax(-1) @ x
        attended = 2 * x + self.gains[0] * by_position + self.gains[1] * by_band
        return self.decode(attended.reshape(-1, 1, *tiles.shape[2:])).reshape(tiles.shape)


def _channels_last(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
        layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)


@register
class DARecNetBS(LearnedSelector):
    """DARecNet-BS: the bands that a dual-attention autoencoder rebuilds with the most entropy."""

    name = "darecnet_bs"
    citation = "Roy, Das, Song and Chanda, IEEE GRSL, 2020"
    patch: int = param(5, "side of a tile", low=5, high=15)
    levels: int = param(256, "bins of the histogram", low=2, high=4096)
    samples = 10_000
    epochs = 50
    lr = 0.01
    quick = {"samples": 512, "epochs": 2}
    space = {
        "n_bands": Range(5, 30),
        "lr": Range(1e-3, 0.05, log=True),
        **{name: [value] for name, value in quick.items()},
    }

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        low, high = image.statistics["minimum"][: image.bands].min(), image.statistics["maximum"][: image.bands].max()
        tiles = self.tiles(image, self.patch, 1, low, high - low, context)
        torch.manual_seed(context.seed)
        module = DARecNetModule(image.bands).to(context.device)

        def loss(batch: Tensor) -> Tensor:
            x = tiles[batch]
            return F.l1_loss(module(x), x)

        for _ in Training(module, loss, len(tiles), self.recipe("sgd", momentum=0.9), context):
            pass
        centre = self.patch // 2
        rebuilt = evaluate(module, tiles, lambda tile: tile[..., centre, centre], context, self.batch_size)
        return band_entropy(rebuilt, self.levels)
