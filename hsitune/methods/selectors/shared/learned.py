"""Selectors that train an autoencoder on tiles of the scene."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from hsitune.data.image import Image
from hsitune.data.patches import Patches
from hsitune.methods.parameters import param
from hsitune.methods.selectors.base import Selector
from hsitune.training.context import Context
from hsitune.training.loop import Recipe


@dataclass(frozen=True)
class Tiles:
    """Indexing cuts N × bands × side × side tiles and scales them, so the scene is never copied."""

    patches: Patches
    corners: Tensor
    offset: Tensor
    spread: Tensor

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, batch: Tensor) -> Tensor:
        return (self.patches.cut(self.corners[batch]) - self.offset) / self.spread


class LearnedSelector(Selector):
    uses_gpu = costly = True
    samples: int = param(400, "the most tiles to train on", low=2)
    epochs: int = param(100, low=1)
    batch_size: int = param(16, low=2)
    lr: float = param(1e-3, positive=True)

    def recipe(self, optimizer: str = "adam", momentum: float = 0.0) -> Recipe:
        return Recipe(self.epochs, self.batch_size, self.lr, optimizer, momentum=momentum, replays=True)

    def tiles(
        self, image: Image, side: int, step: int, offset: np.ndarray, spread: np.ndarray, context: Context
    ) -> Tiles:
        """At most `samples` whole tiles that lie `step` apart, or any tiles where the scene has too few of those.

        `offset` and `spread` hold one value, or one for each band.
        """
        half, (height, width) = side // 2, image.valid.shape
        grid = image.valid[
            half : max(0, height - side + half + 1) : step, half : max(0, width - side + half + 1) : step
        ]
        rows, columns = np.nonzero(grid)
        if len(rows) < self.batch_size:
            rows, columns = image.sample(self.samples)
        else:
            chosen = np.random.default_rng(context.seed).permutation(len(rows))[: self.samples]
            rows, columns = rows[chosen] * step + half, columns[chosen] * step + half
        patches = Patches(image.values, image.valid, side, context.device, image.sheets)
        scaling = (
            torch.tensor(values, dtype=torch.float32, device=context.device).view(-1, 1, 1)
            for values in (offset, np.where(spread > 0, spread, 1))
        )
        return Tiles(patches, patches.corners(rows, columns), *scaling)


@torch.no_grad()
def evaluate(
    module: nn.Module, tiles: Tiles, keep: Callable[[Tensor], Tensor], context: Context, batch_size: int = 64
) -> np.ndarray:
    """`keep` of the trained module's output for every tile, in evaluation mode.

    Batch norm's statistics are first measured afresh: after a short run its running means lag behind the weights.
    """
    batches = torch.arange(len(tiles), device=context.device).tensor_split(max(1, len(tiles) // batch_size))
    torch.optim.swa_utils.update_bn((tiles[batch] for batch in batches[:16]), module)
    module.eval()
    kept = []
    for batch in batches:
        context.check_time()
        kept.append(keep(module(tiles[batch])).clone())
    return torch.cat(kept).cpu().numpy().astype(np.float64)
