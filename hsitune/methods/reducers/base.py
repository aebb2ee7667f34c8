"""The first stage: fewer or cleaner bands, pixel by pixel."""

from typing import Any, ClassVar

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.base import Method, Shape
from hsitune.methods.parameters import param
from hsitune.training.context import Context

# Covariances and the like are estimated from at most this many pixels.
SAMPLE = 100_000


class Reducer(Method):
    stage = "reduce"
    supervised: ClassVar[bool] = False  # only then does `fit` get labels
    # Parameters that `fit` does not read. One fit serves every value of them.
    after_fit: ClassVar[tuple[str, ...]] = ()

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        raise NotImplementedError

    def transform(self, spectra: np.ndarray) -> np.ndarray:
        """Pixels × bands to pixels × `out_bands`."""
        raise NotImplementedError

    def out_bands(self, shape: Shape) -> int:
        return shape.bands

    def apply(self, image: Image) -> Image:
        reduced = self.transform(image.values.reshape(-1, image.bands))
        return image.with_values(reduced.reshape(*image.valid.shape, -1))


class SizedReducer(Reducer):
    """A reducer that is told how many bands to give."""

    n_bands: int = param(30, "how many bands or components to keep", low=1)

    def most_bands(self, shape: Shape) -> int:
        return shape.bands

    def out_bands(self, shape: Shape) -> int:
        return self.n_bands

    def defaults_for(self, shape: Shape) -> dict[str, Any]:
        return {"n_bands": max(1, min(self.n_bands, self.most_bands(shape)))}

    def problem(self, shape: Shape) -> str | None:
        if self.n_bands > (most := self.most_bands(shape)):
            return f"{self.name} is asked for {self.n_bands} bands, and can give at most {most}"
        return super().problem(shape)


class Projection(SizedReducer):
    """A linear reducer. `fit` sets the mean and the components, best first."""

    mean_: np.ndarray  # bands
    components_: np.ndarray  # bands × components

    def transform(self, spectra: np.ndarray) -> np.ndarray:
        mean, components = self.mean_.astype(np.float32), self.components_[:, : self.n_bands].astype(np.float32)
        parts = np.array_split(spectra, len(spectra) // 2048 + 1)  # centring them all at once would copy the cube
        return np.concatenate([(part - mean) @ components for part in parts])


def covariance(samples: np.ndarray) -> np.ndarray:
    centred = samples - samples.mean(0, dtype=np.float64)
    return centred.T @ centred / max(1, len(samples) - 1)


def eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a symmetric matrix, largest first. Each vector's largest entry is positive, which fixes its sign."""
    values, vectors = np.linalg.eigh(matrix)
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(0), np.arange(len(values))])
    return values[::-1].copy(), vectors[:, ::-1].copy()
