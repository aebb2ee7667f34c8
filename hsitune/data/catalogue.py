"""Public scenes by name."""

import numpy as np

from hsitune.data.scene import Labels, Scene
from hsitune.errors import UserError, suggestion


def load_scene(name: str) -> Scene:
    if name != "indian_pines":
        raise UserError(f"There is no scene {name!r} in the catalogue. {suggestion(name, ['indian_pines'])}")
    from tensorly.datasets import load_indian_pines

    bunch = load_indian_pines()
    return Scene(bunch.tensor, tuple(bunch.ticks[1]), labels=Labels(bunch.ticks[0].astype(np.int32)))


def is_fixed_split(scene: str | None, name: str) -> bool:
    """Whether `name` is one of the scene's published splits."""
    return False
