from dataclasses import replace
from typing import Any

import numpy as np

from hsitune.data.image import Image
from hsitune.kernels.smoothing import smooth
from hsitune.methods.base import Shape
from hsitune.methods.filters.edge_preserving import EdgePreserving
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register

MOST_VALUES = 100_000_000  # in the stack, which a worker holds whole


@register
class Multiscale(EdgePreserving):
    """Stacks the bands with copies smoothed ever further by `edge_preserving`, so that the model picks the scale."""

    name = "multiscale"
    radius = 16
    scales: int = param(3, "smoothed copies, at radii that grow by one factor up to `radius`", low=1, high=8)
    space = {"radius": Range(2, 48, log=True), "scales": Range(1, 4), "contrast": Range(1.0, 12.0, log=True)}

    @property
    def radii(self) -> list[int]:
        return sorted({round(radius) for radius in np.geomspace(self.radius, 1, self.scales)})

    def filtered(self, shape: Shape) -> Shape:
        return replace(shape, bands=shape.bands * (1 + len(self.radii)))

    def defaults_for(self, shape: Shape) -> dict[str, Any]:
        return {"scales": max(1, min(self.scales, MOST_VALUES // (shape.pixels * shape.bands) - 1))}

    def problem(self, shape: Shape) -> str | None:
        if (bands := self.filtered(shape).bands) * shape.pixels > MOST_VALUES:
            return f"multiscale would stack {bands} bands, too many to hold for a scene of this size"
        return super().problem(shape)

    def apply(self, image: Image) -> Image:
        stack = np.empty((*image.valid.shape, 1 + len(self.radii), image.bands), np.float32)
        stack[:, :, 0], links = image.values, self.links(image)
        for level, step in enumerate(np.diff([0, *self.radii]).tolist(), 1):
            stack[:, :, level] = smooth(stack[:, :, level - 1], links, self.taps_for(step))
        return image.with_values(stack.reshape(*image.valid.shape, -1))
