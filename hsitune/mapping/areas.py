"""From pixels to hectares."""

from hsitune.data.pixel_size import pixel_side
from hsitune.data.scene import Scene


def pixel_hectares(scene: Scene) -> float | None:
    side = pixel_side(scene)
    return side and side**2 / 10_000
