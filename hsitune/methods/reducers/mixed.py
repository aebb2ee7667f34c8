import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.base import Shape
from hsitune.methods.parameters import Range
from hsitune.methods.reducers.base import Projection, SizedReducer
from hsitune.methods.reducers.normalised import Normalised, lengths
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
        views = list(enumerate(view.n_bands for view in self._views()))
        axes = [
            self.components_[view, :, :count] / (self.deviations_[view, :count].sum() or 1) for view, count in views
        ]
        centre = np.concatenate([mean @ own for mean, own in zip(self.means_, axes, strict=True)]).astype(np.float32)
        reduced = spectra @ np.hstack(axes).astype(np.float32)  # projecting before normalising takes one product
        reduced[:, axes[0].shape[1] :] /= lengths(spectra)
        reduced -= centre
        return reduced
