"""Reading cubes and label rasters."""

from pathlib import Path

import numpy as np

from hsitune.data.scene import Labels, Scene
from hsitune.errors import UserError


def read_scene(path: str | Path) -> Scene:
    """The cube in a `.npy` or GeoTIFF file."""
    path = Path(path)
    if not path.exists():
        raise UserError(f"There is no file {path}. Check the path.")
    if path.suffix == ".npy":
        return Scene(np.atleast_3d(np.load(path)))
    import rasterio

    with rasterio.open(path) as source:
        return Scene(source.read().transpose(1, 2, 0), nodata=source.nodata)


def read_labels(path: str | Path, scene: Scene) -> Labels:
    ids = read_scene(path).cube[:, :][..., 0]
    if ids.shape != scene.size:
        raise UserError(f"The labels are {ids.shape} pixels and the cube is {scene.size}. Give them on one grid.")
    return Labels(np.maximum(ids, 0).astype(np.int32))
