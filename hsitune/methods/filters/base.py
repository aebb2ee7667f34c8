"""The second stage: smoothing across pixels."""

from hsitune.data.image import Image
from hsitune.methods.base import Method, Shape


class Filter(Method):
    """An output pixel depends only on valid pixels within `reach`, and on what `fit` stored.

    That is what keeps the sets of a spatial split apart, and a tiled map equal to a whole one.
    """

    stage = "filter"

    @property
    def reach(self) -> int:
        raise NotImplementedError

    @property
    def window(self) -> int:
        return 2 * self.reach + 1

    def filtered(self, shape: Shape) -> Shape:
        """What the model receives."""
        return shape

    def fit(self, image: Image) -> None:
        """Store whatever depends on the whole image, such as the scale of its values."""

    def apply(self, image: Image) -> Image:
        raise NotImplementedError
