import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.base import Shape
from hsitune.methods.parameters import Range
from hsitune.methods.reducers.base import Projection, SizedReducer
from hsitune.methods.reducers.normalised import Normalised
from hsitune.methods.reducers.pca import PCA
from hsitune.methods.registry import register
from hsitune.training.context import Context

SAMPLE = 10_000


@register
class Mixed(SizedReducer):
    """Principal components, beside the principal and the MNF components of the normalised spectra."""

    name = "mixed"
    n_bands = 60
    space = {"n_bands": Range(12, 90)}
    min_bands = 3
    after_fit = ("n_bands",)

    def most_bands(self, shape: Shape) -> int:
        return 3 * shape.bands // 2

    def _views(self) -> list[Projection]:
        plain, shape = self.n_bands // 6, self.n_bands // 4
        views = PCA(), Normalised(), Normalised(basis="mnf")
        for view, count in zip(views, (plain, shape, self.n_bands - plain - shape), strict=True):
            view.n_bands = count
        return list(views)

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        views, sample = self._views(), image.spectra(SAMPLE)
        for view in views:
            view.n_bands = image.bands
            view.fit(image, None, context)
        self.means_ = np.stack([view.mean_ for view in views])
        self.components_ = np.stack([view.components_ for view in views])
        self.deviations_ = np.stack([view.transform(sample).std(0) for view in views])

    def transform(self, spectra: np.ndarray) -> np.ndarray:
        """Each view's deviations add up to 1, so that the three weigh the same under a model's `scaling: root`."""
        parts = []
        for place, view in enumerate(self._views()):
            view.mean_ = self.means_[place]
            view.components_ = self.components_[place] / (self.deviations_[place, : view.n_bands].sum() or 1)
            parts.append(view.transform(spectra))
        return np.hstack(parts)
