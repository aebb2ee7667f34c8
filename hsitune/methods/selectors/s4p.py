"""S4P scores a band by its part in rebuilding the others. M is superpixels × bands; M ≈ MZ.

The original has no defaults: it reports the best test accuracy over a grid of α and γ. Here they start at 1 and 0.01.
"""

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.errors import UserError
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import Selector
from hsitune.methods.selectors.shared.band_statistics import EPSILON, column_distances, unit_length
from hsitune.methods.selectors.shared.graphs import laplacian, neighbour_graph, onto_simplex, symmetric
from hsitune.methods.selectors.shared.superpixels import by_region, principal_greys, superpixels, thinned
from hsitune.training.context import Context

VIEWS = 3  # principal components that each give a graph over the superpixels


def balanced(graph: np.ndarray) -> np.ndarray:
    return symmetric(graph / graph.sum(1, keepdims=True))


@register
class S4P(Selector):
    """Structure-preserving self-representation: the bands from which the superpixels' spectra are best rebuilt."""

    name = "s4p"
    citation = "Tang, Wang and others, IEEE TGRS, 2023"
    deterministic = True
    min_bands = 3
    sparsity: float = param(0.01, "γ, the weight of the penalty on the rows of Z", positive=True)
    smoothness: float = param(1.0, "α, the weight of the graph over superpixels", low=0)
    regions: int = param(165, "superpixels", low=2, high=1000)
    space = {
        "n_bands": Range(5, 30),
        "sparsity": Range(1e-4, 1.0, log=True),
        "smoothness": Range(1e-4, 100.0, log=True),
        "regions": Range(50, 300),
    }

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        spectra, valid = thinned(image)
        return self.score_regions(spectra, superpixels(spectra, valid, self.regions), context)

    def score_regions(self, spectra: np.ndarray, regions: np.ndarray, context: Context) -> np.ndarray:
        M, greys = (
            unit_length(np.array([part.mean(0) for part in by_region(values, regions)]), 0)
            for values in (spectra, principal_greys(spectra, VIEWS))
        )
        views = np.array([balanced(np.exp(-np.square(grey - grey[:, None]) / 2)) for grey in greys.T])
        S, Z, gram = balanced(views.mean(0)), neighbour_graph(column_distances(M), 15), M.T @ M
        previous = np.inf
        for iteration in range(10):
            context.check_time()
            weights = 1 / (2 * np.linalg.norm(S - views, axis=(1, 2)) + EPSILON)
            S = onto_simplex(views.mean(0) - column_distances((M @ Z).T) * (1 / weights).sum() / (2 * VIEWS**2))
            np.fill_diagonal(S, 0)
            roughness = self.smoothness * M.T @ laplacian(S) @ M
            for _ in range(10):
                ridge = np.diag(self.sparsity / (2 * np.linalg.norm(Z, axis=1) + 1e-15))
                Z = np.linalg.solve(gram + roughness + ridge, gram)
            np.fill_diagonal(Z, 0)
            scores = np.linalg.norm(np.maximum(Z, 0), axis=1)  # before the floor, which would tie the weakest bands
            Z = np.maximum(Z, EPSILON)
            objective = np.square(M - M @ Z).sum() + self.sparsity * scores.sum() + (Z * (roughness @ Z)).sum()
            objective += weights @ np.square(S - views).sum((1, 2))
            if iteration >= 2 and abs(objective - previous) < 1e-6 * abs(previous):
                break
            previous = objective
        if scores.max() < 1e-10:
            raise UserError(f"s4p's sparsity of {self.sparsity:g} leaves no band with any weight. Lower it.")
        return scores
