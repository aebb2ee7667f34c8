"""SOPSRL scores a band by its part in rebuilding the others, chunk by chunk. Y is a chunk, pixels × bands; Y ≈ YW.

Departures from the released code: its default weights choose almost at random on a cube scaled to [0, 1], so `sparsity`
and `smoothness` are smaller; the last chunk also takes any band that no chunk has drawn; and since each chunk
overwrites its bands' scores, the pass ends after `samples` pixels.
"""

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import Selector
from hsitune.methods.selectors.shared.band_statistics import EPSILON, column_distances, exact_spectra, unit_range
from hsitune.methods.selectors.shared.graphs import as_graph, laplacian, nearest, symmetric
from hsitune.training.context import Context

SMALLEST_CHUNK, LARGEST_CHUNK = 50, 300


@register
class SOPSRL(Selector):
    """Scalable one-pass self-representation learning: the bands from which the others are best rebuilt."""

    name = "sopsrl"
    citation = "Wei, Zhu, Liao and Cai, IEEE TGRS 57(7), 2019"
    sparsity: float = param(1e-4, "τ₁, the weight of the penalty on the rows of W", low=0)
    memory: float = param(1e-5, "τ₂, the pull towards the scores of earlier chunks", positive=True)
    smoothness: float = param(1e-3, "τ₃, the weight of the graph over pixels", positive=True)
    neighbours: int = param(10, "of a pixel in that graph", low=1)
    all_bands: bool = param(False, "give each chunk every band, not a random third to two thirds")
    samples: int = param(2000, "the most pixels to read", low=2)
    space = {"n_bands": Range(5, 30), "sparsity": Range(1e-5, 1.0, log=True), "smoothness": Range(1e-5, 1.0, log=True)}

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        rng = np.random.default_rng(context.seed)
        spectra = unit_range(exact_spectra(image))
        unread = spectra[rng.permutation(len(spectra))[: self.samples]]
        scores, unseen = np.zeros(image.bands), np.ones(image.bands, bool)
        while len(unread):
            context.check_time()
            size = rng.integers(SMALLEST_CHUNK, LARGEST_CHUNK + 1) if len(unread) > LARGEST_CHUNK else len(unread)
            chunk, unread = unread[:size], unread[size:]
            count = rng.integers(-(-image.bands // 3), -(-2 * image.bands // 3) + 1)
            drawn = (rng.permutation(image.bands) < count) | self.all_bands | (unseen & (len(unread) == 0))
            scores[drawn] = self.chunk_scores(chunk[:, drawn], scores[drawn])
            unseen &= ~drawn
        return scores

    def chunk_scores(self, Y: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """The length of each row of W."""
        pixels, bands = Y.shape
        count = min(self.neighbours, pixels - 1)
        products = Y @ Y.T
        neighbours, _ = nearest(-products, count)
        graph = as_graph(neighbours, np.take_along_axis(products, neighbours, 1))
        penalty = self.sparsity - 2 * self.memory * earlier
        lengths, errors, shares = np.zeros(bands), np.linalg.norm(Y, axis=1), np.full(pixels, 1 / pixels)
        previous = np.inf
        for _ in range(100):
            fit = Y.T * (shares**2 / (2 * np.sqrt(errors**2 + 1e-6))) @ Y
            ridge = np.diag(self.memory + penalty / (2 * np.sqrt(lengths**2 + 1e-6)))
            W = np.linalg.solve(fit + 2 * self.smoothness * Y.T @ laplacian(symmetric(graph)) @ Y + ridge, fit)
            rebuilt = Y @ W
            lengths, errors = np.linalg.norm(W, axis=1), np.linalg.norm(Y - rebuilt, axis=1)
            shares = 1 / (errors + EPSILON)
            shares /= shares.sum()
            distances = self.smoothness * column_distances(rebuilt.T)
            neighbours, margins = nearest(distances, count)
            graph = as_graph(neighbours, margins)
            objective = shares**2 @ errors + self.memory * lengths @ lengths + penalty @ lengths
            objective += (graph * distances).sum() + margins.sum(1) / 2 @ np.square(graph).sum(1)
            if abs(objective - previous) < 1e-4 * abs(previous):
                break
            previous = objective
        return lengths
