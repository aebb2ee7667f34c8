"""What the two BS-Nets share: attention weighs the normalised bands, and a decoder rebuilds the input from the result.

Departures from the released code: the penalty is a mean over the batch, so λ does not depend on the batch size; batch
norm's statistics are measured after training, not during it.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import param
from hsitune.methods.selectors.shared.learned import LearnedSelector, evaluate
from hsitune.training.context import Context
from hsitune.training.loop import Training

NORM_EPSILON = 1e-3


class BSNetModule(nn.Module):
    def __init__(self, norm: nn.Module, features: nn.Module, decode: nn.Module, bands: int) -> None:
        """`features` gives 64 values a sample."""
        super().__init__()
        self.norm, self.decode = norm, decode
        self.attend = nn.Sequential(features, nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, bands), nn.Sigmoid())
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """N × bands × side × side to its reconstruction, and the N × bands weights."""
        x = self.norm(tiles)
        weights = self.attend(x)
        return self.decode(x * weights.view(*weights.shape, *[1] * (x.ndim - 2))).view_as(tiles), weights


class BSNet(LearnedSelector):
    citation = "Cai, Liu and Cai, IEEE TGRS, 2019"
    sparsity: float = param(0.01, "λ, the weight of the L1 penalty on band weights", low=0)

    def build(self, bands: int) -> BSNetModule:
        raise NotImplementedError

    @property
    def tiling(self) -> tuple[int, int]:
        """A tile's side, and the step from one to the next."""
        return 1, 1

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        low, high = (image.statistics[name][: image.bands] for name in ("minimum", "maximum"))
        tiles = self.tiles(image, *self.tiling, low, high - low, context)
        torch.manual_seed(context.seed)
        module = self.build(image.bands).to(context.device)

        def loss(batch: Tensor) -> Tensor:
            x = tiles[batch]
            rebuilt, weights = module(x)
            return F.mse_loss(rebuilt, x) + self.sparsity * weights.sum(1).mean()

        for _ in Training(module, loss, len(tiles), self.recipe(), context):
            pass
        return evaluate(nn.Sequential(module.norm, module.attend), tiles, lambda weights: weights, context).mean(0)
