"""SSANet-BS ranks bands by the attention that an autoencoder gives them. L is the band count, T the tile's side.

Departures from the released code: the 3D convolution that it builds and never calls is left out; tiles that its pool
does not fit get a global maximum; weights are averaged in float64. The paper's form of the loss is divided by L, which
keeps its minimum and lets it train at the code's rate. The two-stage ablations are reconstructed from the paper's text.
"""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.data.image import Image, Pixels
from hsitune.kernels.packed.entry import packed
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.shared.band_statistics import band_entropy
from hsitune.methods.selectors.shared.learned import LearnedSelector, evaluate
from hsitune.training.context import Context
from hsitune.training.loop import Training


class BandAttention(nn.Module):
    """N × L × T × T to N × L weights."""

    def __init__(self, bands: int, hidden: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(bands, bands, 3).to(memory_format=torch.channels_last)
        self.weigh = nn.Sequential(
            nn.Linear(bands, hidden), nn.Sigmoid(), nn.Linear(hidden, bands), nn.BatchNorm1d(bands), nn.Sigmoid()
        )

    def forward(self, tiles: Tensor) -> Tensor:
        if 6 <= tiles.shape[2] <= 9:  # the original's one 4 × 4 pooling window sees no further
            tiles = tiles[:, :, :6, :6]
        maps = self.conv(tiles)
        return self.weigh(F.max_pool2d(maps, maps.shape[2]).flatten(1))


class DirectionAttention(nn.Module):
    """N × rows × columns × L to one map of weights over bands and the spatial axis that is not `pooled`."""

    def __init__(self, pooled: int) -> None:
        super().__init__()
        self.pooled = pooled
        self.mix = nn.Sequential(nn.Conv2d(2, 1, 3, padding=1), nn.BatchNorm2d(1), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        highest, mean = x.max(self.pooled).values[:, None], x.mean(self.pooled)[:, None]
        return self.mix(torch.cat([F.max_pool2d(highest, 3, 1, 1), F.avg_pool2d(mean, 3, 1, 1)], 1)).movedim(
            1, self.pooled
        )


class Decoder(nn.Module):
    """N × L × T × T to the same, through 3D convolutions at two scales."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(
            nn.Sequential(nn.Conv3d(1, width, side, padding=side // 2), nn.BatchNorm3d(width), nn.PReLU())
            for side in (3, 5)
        )
        self.narrow = nn.Sequential(
            nn.ConvTranspose3d(2 * width, width, 3, padding=1), nn.BatchNorm3d(width), nn.PReLU()
        )
        self.output = nn.Sequential(nn.ConvTranspose3d(width, 1, 3, padding=1), nn.BatchNorm3d(1))

    def forward(self, tiles: Tensor) -> Tensor:
        volume = packed(tiles)[:, None]
        features = torch.cat([scale(volume) for scale in self.scales], 1)
        return self.output(self.narrow(F.max_pool3d(features, 3, 1, 1)))[:, 0]


class SSANetModule(nn.Module):
    def __init__(self, design: "SSANetBS", bands: int) -> None:
        super().__init__()
        self.in_series = design.structure == "three_stage"
        self.band_attention = BandAttention(bands, design.hidden)
        axes = {1: design.width_attention, 2: design.height_attention}
        self.directions = nn.ModuleList(DirectionAttention(pooled) for pooled, wanted in axes.items() if wanted)
        self.decoder = Decoder(design.width)

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """N × L × T × T to its reconstruction, and the N × L band weights."""
        weights = self.band_attention(tiles)
        x, gains = tiles.permute(0, 2, 3, 1), [0.5 + 0.5 * weights[:, None, None]]
        if self.in_series:
            x = x * gains.pop()
        gains += [direction(x) for direction in self.directions]
        if gains:
            x = x * sum(gain / len(gains) for gain in gains)
        return self.decoder(x.permute(0, 3, 1, 2)), weights


@register
class SSANetBS(LearnedSelector):
    """Bands that a spectral-spatial attention autoencoder weighs most."""

    name = "ssanet_bs"
    citation = "SSANet-BS, Remote Sensing 16(15):2848, 2024"
    lr = 0.05
    sparsity: float = param(0.01, "λ, the weight of the L1 penalty on band weights", low=0)
    loss: str = param("paper", "the released code's penalty is batch × bands stronger", choices=("paper", "code"))
    width: int = param(64, "channels of the decoder; cost grows with its square", low=1)
    hidden: int = param(32, "width of the band attention", low=1)
    patch: int = param(7, "side of a tile", low=3, high=31)
    width_attention: bool = param(True, "the attention over bands and columns")
    height_attention: bool = param(True, "the attention over bands and rows")
    structure: str = param(
        "three_stage",
        "two stages put the band attention beside the others; the last ranks by the reconstruction's entropy",
        choices=("three_stage", "two_stage", "two_stage_entropy"),
    )
    space: ClassVar[Any] = {
        "n_bands": Range(5, 30),
        "sparsity": Range(0.01, 300.0, log=True),  # the paper's top of 0.1 in its code's loss, at 200 bands
        "width": [4, 8],
        "epochs": [10, 30],
    }
    quick = {"width": 4, "epochs": 10}

    def objective(self, tiles: Tensor, rebuilt: Tensor, weights: Tensor) -> Tensor:
        return F.mse_loss(rebuilt, tiles) + self.sparsity * (weights.sum() if self.loss == "code" else weights.mean())

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        spectra = image.spectra(25_000)
        tiles = self.tiles(image, self.patch, self.patch, spectra.mean(), spectra.std(), context)
        torch.manual_seed(context.seed)
        module = SSANetModule(self, image.bands).to(context.device)
        total = torch.zeros(image.bands, dtype=torch.float64, device=context.device)

        def loss(batch: Tensor) -> Tensor:
            originals = tiles[batch]
            rebuilt, weights = module(originals)
            total.add_(weights.detach().sum(0, dtype=torch.float64))
            return self.objective(originals, rebuilt, weights)

        training = Training(module, loss, len(tiles), self.recipe("sgd"), context)
        for _ in training:
            if training.epoch < self.epochs:
                total.zero_()
        if self.structure == "two_stage_entropy":
            return band_entropy(evaluate(module, tiles, lambda output: output[0].movedim(1, 3).flatten(0, 2), context))
        return total.cpu().numpy()
