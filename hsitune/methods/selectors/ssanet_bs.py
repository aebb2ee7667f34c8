"""SSANet-BS ranks bands by the attention that an autoencoder gives them. L is the band count, T the tile's side.

Departures from the released code: the 3D convolution that it builds and never calls is left out; the band attention
ends in a global maximum, so any tile size works; weights are averaged in float64.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.data.image import Image, Pixels
from hsitune.data.patches import Patches
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selector import Selector
from hsitune.training.context import Context
from hsitune.training.loop import Recipe, Training


class DirectionAttention(nn.Module):
    """Weights N × rows × columns × L by one map over columns and bands."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Conv2d(2, 1, 3, padding=1), nn.BatchNorm2d(1), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        pooled = F.max_pool2d(x.amax(1, keepdim=True), 3, 1, 1), F.avg_pool2d(x.mean(1, keepdim=True), 3, 1, 1)
        return x * self.mix(torch.cat(pooled, 1))


class SSANetModule(nn.Module):
    def __init__(self, bands: int, width: int, hidden: int) -> None:
        super().__init__()
        self.band_attention = nn.Sequential(
            nn.Conv2d(bands, bands, 3),
            nn.AdaptiveMaxPool2d(1),
            nn.Flatten(),
            nn.Linear(bands, hidden),
            nn.Sigmoid(),
            nn.Linear(hidden, bands),
            nn.BatchNorm1d(bands),
            nn.Sigmoid(),
        )
        self.across, self.down = DirectionAttention(), DirectionAttention()
        self.scales = nn.ModuleList(
            nn.Sequential(nn.Conv3d(1, width, side, padding=side // 2), nn.BatchNorm3d(width), nn.PReLU())
            for side in (3, 5)
        )
        self.decode = nn.Sequential(
            nn.MaxPool3d(3, 1, 1),
            nn.ConvTranspose3d(2 * width, width, 3, padding=1),
            nn.BatchNorm3d(width),
            nn.PReLU(),
            nn.ConvTranspose3d(width, 1, 3, padding=1),
            nn.BatchNorm3d(1),
        )

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """N × L × T × T to its reconstruction, and the N × L band weights."""
        weights = self.band_attention(tiles)
        x = tiles.permute(0, 2, 3, 1) * (0.5 + 0.5 * weights[:, None, None])
        volume = ((self.across(x) + self.down(x.transpose(1, 2)).transpose(1, 2)) / 2)[:, None]
        features = torch.cat([scale(volume) for scale in self.scales], 1)
        rebuilt = self.decode(features.contiguous(memory_format=torch.channels_last_3d))
        return rebuilt[:, 0].permute(0, 3, 1, 2), weights


@register
class SSANetBS(Selector):
    """Bands that a spectral-spatial attention autoencoder weighs most."""

    name = "ssanet_bs"
    citation = "SSANet-BS, Remote Sensing 16(15):2848, 2024"
    uses_gpu = True
    sparsity: float = param(0.01, "λ, the weight of the L1 penalty on band weights", low=0)
    loss: str = param("paper", "the released code's penalty is batch × bands stronger", choices=("paper", "code"))
    width: int = param(64, "channels of the decoder; cost grows with its square", low=1)
    hidden: int = param(32, "width of the band attention", low=1)
    patch: int = param(7, "side of a tile", low=3, high=31)
    samples: int = param(400, "the most tiles to train on", low=2)
    epochs: int = param(100, low=1)
    batch_size: int = param(16, low=2)
    lr: float = param(0.05, positive=True)
    space = {"n_bands": Range(5, 30), "sparsity": Range(1e-4, 0.1, log=True), "width": [4, 8], "epochs": [10, 30]}

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        spectra = image.spectra(25_000)
        patches = Patches((image.values - spectra.mean()) / spectra.std(), image.valid, self.patch, context.device)
        corners = patches.corners(*self._tile_centres(image, context))
        torch.manual_seed(context.seed)
        module = SSANetModule(image.bands, self.width, self.hidden).to(context.device)
        total = torch.zeros(image.bands, dtype=torch.float64, device=context.device)

        def loss(batch: Tensor) -> Tensor:
            tiles = patches.cut(corners[batch])
            rebuilt, weights = module(tiles)
            total.add_(weights.detach().sum(0, dtype=torch.float64))
            error, penalty = F.mse_loss(rebuilt, tiles), self.sparsity * weights.sum()
            return error + penalty if self.loss == "code" else error * image.bands + penalty / len(batch)

        training = Training(module, loss, len(corners), Recipe(self.epochs, self.batch_size, self.lr, "sgd"), context)
        for _ in training:
            if training.epoch < self.epochs:
                total.zero_()
        return total.cpu().numpy()

    def _tile_centres(self, image: Image, context: Context) -> tuple[np.ndarray, np.ndarray]:
        """Of tiles that do not overlap, or of any where the scene has too few of those."""
        side = self.patch
        height, width = (length // side * side for length in image.valid.shape)
        rows, columns = np.nonzero(image.valid[side // 2 : height : side, side // 2 : width : side])
        if len(rows) < self.batch_size:
            return image.sample(min(self.samples, self.batch_size))
        chosen = np.random.default_rng(context.seed).permutation(len(rows))[: self.samples]
        return rows[chosen] * side + side // 2, columns[chosen] * side + side // 2
