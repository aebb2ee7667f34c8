import numpy as np

from hsitune.methods.reducers.shared.manifold import Manifold
from hsitune.methods.registry import register

RIDGE = 1e-3  # as a share of the neighbours' squared distances


@register
class LLE(Manifold):
    """Locally linear embedding of a sample: each pixel stays the same mix of its neighbours."""

    name = "lle"
    citation = "Roweis and Saul, Science 290, 2000"

    def embed(self, distances: np.ndarray, neighbours: np.ndarray, components: int) -> np.ndarray:
        from scipy.linalg import eigh

        errors = np.eye(len(neighbours))
        np.put_along_axis(errors, neighbours, -self._mix(self.points_, neighbours), 1)
        # Adding a constant lifts the constant vector, which would otherwise come first, out of the way.
        return eigh(errors.T @ errors + 1, subset_by_index=(0, components - 1))[1] * np.sqrt(len(errors))

    def place(self, spectra: np.ndarray, neighbours: np.ndarray, distances: np.ndarray) -> np.ndarray:
        return np.einsum("pn,pnc->pc", self._mix(spectra, neighbours), self.basis_[neighbours, : self.n_bands])

    def _mix(self, spectra: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """The weights, summing to 1, with which its neighbours best rebuild each spectrum."""
        offsets = (self.points_[neighbours] - spectra[:, None]).astype(np.float64)
        gram = offsets @ offsets.mT
        trace = np.trace(gram, axis1=1, axis2=2)
        gram += RIDGE * np.where(trace > 0, trace, 1)[:, None, None] * np.eye(neighbours.shape[1])
        weights = np.linalg.solve(gram, np.ones(neighbours.shape[1]))
        return weights / weights.sum(1, keepdims=True)
