"""GRSC clusters the bands by how they rebuild each other. F is bands × features of the superpixels; Fᵀ ≈ FᵀZ.

The original has no defaults: it reports the best test accuracy over a grid of α and β. Here both start at 1.
"""

import warnings

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import TwoStepSelector
from hsitune.methods.selectors.shared.band_statistics import (
    EPSILON,
    band_entropy,
    best_of_each,
    column_distances,
    standardised,
    unit_length,
)
from hsitune.methods.selectors.shared.graphs import nearest_others, neighbour_graph, onto_simplex, symmetric
from hsitune.methods.selectors.shared.superpixels import by_region, superpixels, thinned
from hsitune.training.context import Context

VECTORS = 5  # features that each superpixel gives
NEIGHBOURS = 15


def normalised(graph: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """D^-½ G D^-½, and the diagonal of D^-½."""
    scale = 1 / np.sqrt(graph.sum(1) + EPSILON)
    return scale[:, None] * graph * scale, scale


def region_features(spectra: np.ndarray) -> np.ndarray:
    """The leading eigenvectors of the graph of the bands within one superpixel."""
    from scipy.linalg import eigh

    bands = spectra.shape[1]
    graph, _ = normalised(neighbour_graph(column_distances(standardised(spectra)), 10))
    vectors = eigh(graph, subset_by_index=(max(0, bands - VECTORS), bands - 1), driver="evx")[1][:, ::-1]
    return vectors * np.sign(vectors[np.abs(vectors).argmax(0), np.arange(vectors.shape[1])])


@register
class GRSC(TwoStepSelector):
    """Graph-regularised subspace clustering: the most informative band of each cluster, found from superpixels."""

    name = "grsc"
    citation = "Wang, Tang and others, Neural Networks, 2022"
    min_bands = 3
    sparsity: float = param(1.0, "α, the weight of the penalty on the rows of Z", positive=True)
    smoothness: float = param(1.0, "β, the weight of the graph over features", low=0)
    regions: int = param(165, "superpixels", low=1, high=1000)
    space = {
        "n_bands": Range(5, 30),
        "sparsity": Range(1e-4, 10.0, log=True),
        "smoothness": Range(1e-4, 100.0, log=True),
        "regions": Range(50, 300),
    }

    def summarise(self, image: Image, train: Pixels | None, context: Context) -> None:
        spectra, valid = thinned(image)
        self.summarise_regions(spectra, superpixels(spectra, valid, self.regions), context)

    def summarise_regions(self, spectra: np.ndarray, regions: np.ndarray, context: Context) -> None:
        features = unit_length(np.hstack([region_features(part) for part in by_region(spectra, regions)]), 1)
        graph, scale = normalised(symmetric(self._representation(features, context)))
        self.embedding_ = scale[:, None] * np.linalg.svd(graph)[0]
        self.entropy_, self.seed_ = band_entropy(spectra), context.seed

    def _representation(self, F: np.ndarray, context: Context) -> np.ndarray:
        from scipy.sparse import csr_array

        distances = column_distances(F)
        neighbours, margins = nearest_others(distances, NEIGHBOURS)
        near = np.take_along_axis(distances, neighbours, 1)
        gamma = margins.sum(1).mean() / 2 + EPSILON
        rows = np.repeat(np.arange(len(near)), near.shape[1])

        def graph_terms(weights: np.ndarray) -> tuple[np.ndarray, float]:
            """FΛFᵀ, and the part of the objective that depends on the graph alone."""
            S = symmetric(csr_array((weights.ravel(), (rows, neighbours.ravel())), distances.shape))
            return F * S.sum(0) @ F.T - F @ (S @ F.T), (near * weights).sum() + gamma * (S * S).sum()

        gram = F @ F.T
        Z = neighbour_graph(column_distances(F.T), NEIGHBOURS)
        roughness, _ = graph_terms(margins / (margins.sum(1, keepdims=True) + EPSILON))
        previous = np.inf
        for iteration in range(101):
            context.check_time()
            ridge = np.diag(self.sparsity / (2 * np.sqrt(np.square(Z).sum(1) + EPSILON)))
            Z = np.linalg.solve(gram + self.smoothness * roughness + ridge, gram)
            np.fill_diagonal(Z, 0)
            Z = np.maximum(Z, EPSILON)
            rebuilt = F.T @ Z
            apart = np.stack([np.square(rebuilt - rebuilt[column]).sum(1) for column in neighbours.T], 1)
            roughness, graph_cost = graph_terms(onto_simplex(-(near + self.smoothness * apart / 2) / (2 * gamma)))
            objective = np.square(F.T - rebuilt).sum() + self.sparsity * np.linalg.norm(Z, axis=1).sum()
            objective += self.smoothness * (Z * (roughness @ Z)).sum() + graph_cost
            if iteration >= 2 and abs(objective - previous) < 1e-6 * previous:
                break
            previous = objective
        return Z

    def choose(self) -> np.ndarray:
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        clustering = KMeans(self.n_bands, n_init=50, max_iter=100, random_state=self.seed_ % 2**32)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = clustering.fit_predict(self.embedding_[:, : self.n_bands])
        # Bands that coincide leave clusters empty, and the most informative of the rest fill in.
        others = np.ones(len(clusters), bool)
        others[best_of_each(clusters, self.entropy_)] = False
        return np.lexsort((-self.entropy_, others))[: self.n_bands]
