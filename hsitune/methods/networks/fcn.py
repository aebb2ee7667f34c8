"""A fully convolutional network, of our own design, that maps a scene in one pass.

Convolutions of side 1 give each pixel features. Their means over nested windows, from the pixel alone to the whole
patch, go to two more. Nothing is padded, so a patch gives one pixel's logits and a larger map gives those of all its
patches. No-data, other sheets and what lies beyond the edge are NaN, and the means leave them out.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.data.image import Image
from hsitune.methods.base import Shape
from hsitune.methods.classifier import softmax
from hsitune.methods.networks.base import Network
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register

BLOCK = 64  # side of the squares that are mapped at once, whose features stay in the cache


def _unit(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class FCNModule(nn.Module):
    def __init__(self, shape: Shape, setting: "FCN") -> None:
        super().__init__()
        self.patch, width = setting.patch, setting.width
        self.sides = [side for side in (1, 3, 5, 9, 17, 33) if side < self.patch] + [self.patch]
        self.features = nn.Sequential(*_unit(shape.channels, width))
        for _ in range(setting.depth - 1):
            self.features.extend(_unit(width, width))
        self.head = nn.Sequential(*_unit(len(self.sides) * width, width), nn.Dropout(setting.dropout))
        self.head.append(nn.Conv2d(width, shape.classes, 1))

    def sums(self, maps: Tensor, side: int) -> Tensor:
        """Over the window of that side in the middle of each patch."""
        first, (rows, columns) = self.patch // 2 - side // 2, (size - self.patch + side for size in maps.shape[2:])
        maps = maps[:, :, first : first + rows, first : first + columns]
        if side in (1, max(rows, columns)):
            return maps if side == 1 else maps.sum((2, 3), keepdim=True)
        return F.avg_pool2d(F.avg_pool2d(maps, (side, 1), 1, divisor_override=1), (1, side), 1, divisor_override=1)

    def dense(self, maps: Tensor) -> Tensor:
        """N × channels × rows × columns to N × classes × (rows - patch + 1) × (columns - patch + 1)."""
        known = maps[:, :1].isfinite().to(maps.dtype)
        features = self.features(maps.nan_to_num()) * known
        means = [self.sums(features, side) / self.sums(known, side).clamp(min=1) for side in self.sides]
        return self.head(torch.cat([mean.permute(0, 2, 3, 1) for mean in means], 3).permute(0, 3, 1, 2))

    def forward(self, patches: Tensor) -> Tensor:
        return self.dense(patches).flatten(1)


@register
class FCN(Network):
    """Each pixel's features, averaged over nested windows. Neighbours share their work, so it maps fastest."""

    name = "fcn"
    citation = "Our own design, with no paper"
    patchwise = mirrors = False
    epochs = 50
    batch_size = 32
    lr = 3e-3
    weight_decay = 1e-4
    schedule = "cosine"
    warmup = 0.1
    label_smoothing = 0.1
    depth: int = param(2, "layers before the means", low=1, high=8)
    width: int = param(64, "channels", low=1)
    dropout: float = param(0.3, low=0, high=0.95)
    space = {
        "lr": Range(1e-3, 3e-2, log=True),
        "patch": Range(3, 17, step=2),
        "depth": [1, 2, 3],
        "width": [32, 64, 128],
        "dropout": Range(0.0, 0.6),
    }

    module: FCNModule

    def build(self, shape: Shape) -> nn.Module:
        return FCNModule(shape, self)

    def predict(self, image: Image, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where the pixels lie so far apart that their patches hold less than their block, it takes the patches."""
        probabilities = np.empty((len(rows), self.shape.classes), np.float32)
        scattered = np.ones(len(rows), bool)
        for block in _blocks(image, rows, columns):
            area = (np.ptp(rows[block]) + self.patch) * (np.ptp(columns[block]) + self.patch)
            if area < len(block) * self.patch**2 and len(block) > BLOCK // 4:
                probabilities[block], scattered[block] = self._together(image, rows[block], columns[block]), False
        if scattered.any():
            probabilities[scattered] = super().predict(image, rows[scattered], columns[scattered])
        return probabilities

    @torch.no_grad()
    def _together(self, image: Image, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Of pixels of one sheet, in one pass over the box around their patches."""
        starts = [int(places.min()) - self.patch // 2 for places in (rows, columns)]
        sizes = [int(np.ptp(places)) + self.patch for places in (rows, columns)]
        box = tuple(slice(max(0, start), start + size) for start, size in zip(starts, sizes, strict=True))
        inputs, foreign = self.inputs(image, *box), ~image.valid[box]
        if image.sheets is not None:
            foreign |= image.sheets[box] != image.sheets[rows[0], columns[0]]
        inputs[foreign] = np.nan
        values = np.full((*sizes, inputs.shape[2]), np.nan, np.float32)
        values[max(0, -starts[0]) :, max(0, -starts[1]) :][: len(inputs), : inputs.shape[1]] = inputs
        logits = self.module.eval().dense(torch.from_numpy(values).to(self.device)[None].permute(0, 3, 1, 2))
        return softmax(logits[0].permute(1, 2, 0).cpu().numpy()[rows - rows.min(), columns - columns.min()])


def _blocks(image: Image, rows: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
    """The places of the pixels of each square and sheet."""
    keys = rows.astype(np.int64) // BLOCK * image.valid.shape[1] + columns // BLOCK
    if image.sheets is not None:
        keys += image.sheets[rows, columns].astype(np.int64) * image.valid.size
    order = np.argsort(keys, kind="stable")
    return filter(len, np.split(order, np.flatnonzero(np.diff(keys[order])) + 1))
