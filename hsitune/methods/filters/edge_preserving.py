"""The domain transform, cut off at a fixed radius. The paper's recursive form has no bound on its reach."""

from typing import Any

import numpy as np

from hsitune.data.image import Image
from hsitune.kernels.smoothing import open_links, smooth
from hsitune.methods.filters.base import Filter
from hsitune.methods.parameters import Range, param
from hsitune.methods.reducers.base import covariance, eigenpairs
from hsitune.methods.registry import register

SAMPLE = 10_000


@register
class EdgePreserving(Filter):
    """Smooths within fields but not across their edges, which it finds in the leading components."""

    name = "edge_preserving"
    citation = "Gastal and Oliveira, ACM TOG 30(4), 2011; Kang, Li and Benediktsson, IEEE TGRS 52(6), 2014"
    radius: int = param(5, "how far the filter reaches, in pixels", low=1, high=64)
    passes: int = param(3, "sweeps along rows and columns, which share the radius", low=1, high=64)
    contrast: float = param(3.0, "the step that counts as an edge, in median steps between neighbours", positive=True)
    sharpness: float = param(1.0, "how abruptly steps turn into edges: the power on their size", low=0.5, high=4)
    guides: int = param(5, "leading components in which edges are sought", low=1)
    space = {
        "radius": Range(2, 48, log=True),
        "passes": Range(1, 8),
        "contrast": Range(1.0, 12.0, log=True),
        "sharpness": [1.0, 2.0],
        "guides": Range(2, 12, log=True),
    }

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

    def links(self, image: Image) -> np.ndarray:
        """How freely each pixel mixes with the one to its right, and the one below it."""
        guides = (self.axes_.T @ image.values.reshape(-1, image.bands).T).reshape(-1, *image.valid.shape)
        guides *= image.valid
        links = open_links(image.valid)
        for axis, part in ((2, links[0, :, :-1]), (1, links[1, :-1])):
            steps = np.linalg.norm(np.diff(guides, axis=axis), axis=0)
            part *= np.exp(-((steps / self.contrast) ** self.sharpness))
        return links

    def taps_for(self, radius: int) -> list[np.ndarray]:
        return np.array_split(np.ones(radius), min(self.passes, radius))

    def apply(self, image: Image) -> Image:
        return image.with_values(smooth(image.values, self.links(image), self.taps_for(self.radius)))
