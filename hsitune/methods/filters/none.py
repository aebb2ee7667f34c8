from hsitune.data.image import Image
from hsitune.methods.filters.base import Filter
from hsitune.methods.registry import register


@register
class NoFilter(Filter):
    """Leaves every pixel as it is."""

    name = "none"

    @property
    def reach(self) -> int:
        return 0

    def apply(self, image: Image) -> Image:
        return image
