"""The adaptive neighbour graphs of Nie, Wang and Huang (KDD 2014), on which the self-representation selectors rest."""

import numpy as np

from hsitune.methods.selectors.shared.band_statistics import EPSILON


def nearest(distances: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` nearest columns, and how much nearer each is than the next column after those."""
    order = np.argsort(distances, axis=1, kind="stable")[:, : count + 1]
    ordered = np.take_along_axis(distances, order, 1)
    return order[:, :-1], ordered[:, -1:] - ordered[:, :-1]


def nearest_others(distances: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The same, where an item is not its own neighbour. A small graph gives fewer."""
    others = distances.copy()
    np.fill_diagonal(others, np.inf)
    return nearest(others, max(0, min(count, len(others) - 2)))


def as_graph(neighbours: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A square matrix of the weights, whose rows sum to 1."""
    graph = np.zeros((len(neighbours), len(neighbours)))
    np.put_along_axis(graph, neighbours, weights / (weights.sum(1, keepdims=True) + EPSILON), 1)
    return graph


def symmetric(graph: np.ndarray) -> np.ndarray:
    return (graph + graph.T) / 2


def neighbour_graph(distances: np.ndarray, count: int) -> np.ndarray:
    """From squared distances."""
    return symmetric(as_graph(*nearest_others(distances, count)))


def laplacian(graph: np.ndarray) -> np.ndarray:
    return np.diag(graph.sum(0)) - graph


def onto_simplex(rows: np.ndarray) -> np.ndarray:
    """For each row, the nearest one that is non-negative and sums to 1."""
    ordered = -np.sort(-rows, axis=1)
    shifts = (ordered.cumsum(1) - 1) / np.arange(1, rows.shape[1] + 1)
    return np.maximum(rows - shifts.max(1, keepdims=True), 0)
