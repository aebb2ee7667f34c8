"""Sensors' own products, one a module.

Each has `read(file, size)`, which gives the lazy scene, or None if the file is not its product. `size` is that of the
label raster, if there is one.
"""

import pkgutil
from importlib import import_module

from hsitune.data.formats.detect import File
from hsitune.data.scene import Scene


def read(file: File, size: tuple[int, ...] | None = None) -> tuple[str, Scene] | None:
    """The product's name and its scene."""
    for module in (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)):
        if scene := module.read(file, size):
            return module.NAME, scene
    return None
