import numpy as np

from hsitune.methods.base import Shape
from hsitune.methods.parameters import param
from hsitune.methods.reducers.base import eigenpairs
from hsitune.methods.reducers.shared.manifold import Manifold
from hsitune.methods.registry import register
from hsitune.methods.selectors.shared.band_statistics import EPSILON


@register
class Isomap(Manifold):
    """Landmark Isomap of a sample: keeps the distances along the data's neighbour graph."""

    name = "isomap"
    citation = "Tenenbaum, de Silva and Langford, Science 290, 2000; de Silva and Tenenbaum, NIPS 2002"
    landmarks: int = param(300, "sampled pixels to which distances are kept", low=10, high=10_000)

    def most_bands(self, shape: Shape) -> int:
        return min(super().most_bands(shape), self.landmarks - 1)

    def embed(self, distances: np.ndarray, neighbours: np.ndarray, components: int) -> np.ndarray:
        from scipy.sparse import csgraph, csr_array

        lengths = np.sqrt(distances) + EPSILON  # a length of 0 would mean no edge
        rows = np.repeat(np.arange(len(lengths)), neighbours.shape[1])
        graph = csr_array((lengths[rows, neighbours.ravel()], (rows, neighbours.ravel())), lengths.shape)
        if csgraph.connected_components(graph, directed=False)[0] > 1:
            graph = graph.maximum(csgraph.minimum_spanning_tree(csr_array(lengths)))
        marks = np.linspace(0, len(lengths) - 1, min(self.landmarks, len(lengths))).astype(int)
        paths = csgraph.dijkstra(graph, directed=False, indices=marks).T  # samples × landmarks
        squared = paths[marks] ** 2
        self.paths_, self.centre_ = np.ascontiguousarray(paths, np.float32), squared.mean(0)
        values, vectors = eigenpairs((self.centre_ + self.centre_[:, None] - squared - squared.mean()) / 2)
        real = min(components, np.count_nonzero(values > values[0] * 1e-10))
        return vectors[:, :real] / (2 * np.sqrt(values[:real]))

    def place(self, spectra: np.ndarray, neighbours: np.ndarray, distances: np.ndarray) -> np.ndarray:
        paths = (self.paths_[neighbours] + np.sqrt(distances, dtype=np.float32)[..., None]).min(1)
        return (self.centre_ - np.square(paths, dtype=np.float64)) @ self.basis_[:, : self.n_bands]
