"""Reducers that embed a sample of the scene, and place every other pixel by its nearest sampled ones."""

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.base import Shape
from hsitune.methods.classifier import in_chunks, squared_distances
from hsitune.methods.parameters import Range, param
from hsitune.methods.reducers.base import SizedReducer
from hsitune.methods.selectors.shared.band_statistics import column_distances
from hsitune.training.context import Context

MOST_COMPONENTS = 100


class Manifold(SizedReducer):
    neighbours: int = param(12, "sampled pixels that describe each pixel", low=1, high=200)
    samples: int = param(1500, "pixels to embed; the fit's cost grows with its cube", low=10, high=10_000)
    space = {"n_bands": Range(5, 30), "neighbours": [8, 16, 32]}
    after_fit = ("n_bands",)

    def most_bands(self, shape: Shape) -> int:
        return min(shape.bands, MOST_COMPONENTS, self.samples - 1)

    def embed(self, distances: np.ndarray, neighbours: np.ndarray, components: int) -> np.ndarray:
        """A basis for `place`, with the components as columns, from the sample's squared distances."""
        raise NotImplementedError

    def place(self, spectra: np.ndarray, neighbours: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """The first `n_bands` components of spectra, given their nearest sampled pixels and squared distances."""
        raise NotImplementedError

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        self.points_ = image.spectra(self.samples)
        distances = column_distances(self.points_.T.astype(np.float64))
        neighbours = self._nearest(distances + np.diag(np.full(len(distances), np.inf)))
        components = min(image.bands, MOST_COMPONENTS)
        basis = self.embed(distances, neighbours, min(components, len(distances) - 1))
        self.basis_ = np.pad(basis, ((0, 0), (0, components - basis.shape[1]))).astype(np.float32)

    def transform(self, spectra: np.ndarray) -> np.ndarray:
        # In float32, rounding would give a pixel other neighbours in a crop than in the whole scene.
        points = self.points_.astype(np.float64)
        placed = [np.empty((0, self.n_bands), np.float32)]
        for chunk in in_chunks(spectra, len(points)):
            distances = squared_distances(chunk.astype(np.float64), points)
            neighbours = self._nearest(distances)
            placed.append(self.place(chunk, neighbours, np.take_along_axis(distances, neighbours, 1)))
        return np.concatenate(placed, dtype=np.float32)

    def _nearest(self, distances: np.ndarray) -> np.ndarray:
        count = min(self.neighbours, len(self.points_) - 1)
        return np.sort(np.argpartition(distances, count, axis=1)[:, :count])
