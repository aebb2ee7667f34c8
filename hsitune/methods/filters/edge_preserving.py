from typing import Any

import numpy as np

from hsitune.data.image import Image
from hsitune.methods.filter import Filter
from hsitune.methods.parameters import Range, param
from hsitune.methods.reducer import covariance, eigenpairs
from hsitune.methods.registry import register

SAMPLE = 20_000


@register
class EdgePreserving(Filter):
    """Smooths within fields but not across their edges: a repeated bilateral filter led by the main components."""

    name = "edge_preserving"
    radius: int = param(5, "how far the filter reaches, in pixels", low=1, high=64)
    contrast: float = param(2.0, "the step that counts as an edge, in typical steps between neighbours", positive=True)
    guides: int = param(5, "leading components in which edges are sought", low=1)
    space = {"radius": Range(2, 48, log=True), "contrast": Range(0.5, 4.0, log=True)}

    @property
    def reach(self) -> int:
        return self.radius

    def narrower(self) -> list[dict[str, Any]]:
        return [{"radius": self.radius - 1}] if self.radius > 1 else []

    def fit(self, image: Image) -> None:
        rows, columns = image.sample(SAMPLE)
        spectra = image.values[rows, columns]
        axes = eigenpairs(covariance(spectra))[1][:, : self.guides]
        paired = np.pad(image.valid, (0, 1))[rows, columns + 1]
        steps = np.linalg.norm((image.values[rows[paired], columns[paired] + 1] - spectra[paired]) @ axes, axis=1)
        self.axes_ = (axes / (np.median(steps[steps > 0]) if steps.any() else 1)).astype(np.float32)

    def apply(self, image: Image) -> Image:
        from hsitune.kernels.smoothing import smooth

        radii = [len(part) for part in np.array_split(range(self.radius), -(-self.radius // 3))]
        passes = [(np.ones(2 * radius + 1), self.contrast**-2) for radius in radii]
        return image.with_values(smooth(image.values, image.values @ self.axes_, image.valid, passes))
