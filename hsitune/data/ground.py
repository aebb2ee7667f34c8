"""Where the pixels of several images lie on the ground."""

from dataclasses import dataclass

import numpy as np


def terms(points: np.ndarray) -> np.ndarray:
    """Of a quadratic in row and column, which also follows the bend between two projections."""
    rows, columns = points.T
    return np.column_stack([np.ones(len(points)), rows, columns, rows * rows, rows * columns, columns * columns])


@dataclass(frozen=True, eq=False)
class Ground:
    """One grid of cells, as large as the coarsest pixels. Images that nothing relates lie far apart on it."""

    sheets: np.ndarray  # rows × columns: each pixel's sheet, from 1
    corners: np.ndarray  # of each sheet, among those rows and columns
    curves: np.ndarray  # sheets × `terms` × (row, column): from a place in the sheet to one on the ground
    sites: np.ndarray  # of each sheet, from 0. Sheets that overlap or adjoin on the ground share one

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The cells of some pixels, as pixels × (row, column)."""
        sheet = self.sheets[rows, columns].astype(np.intp) - 1
        points, places = np.column_stack([rows, columns]) + 0.5 - self.corners[sheet], np.zeros((len(sheet), 2))
        for term, factors in zip(terms(points).T, self.curves.transpose(1, 0, 2), strict=True):
            if factors.any():
                places += term[:, None] * factors[sheet]
        return np.floor(places + 1e-3).astype(np.int64)  # a centre on the edge of two cells must always go one way

    def site(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.sites[self.sheets[rows, columns] - 1]

    @property
    def repeats(self) -> bool:
        """Whether two sheets meet."""
        return len(np.unique(self.sites)) < len(self.sites)
