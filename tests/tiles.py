"""Scenes saved as several files."""

import numpy as np
from rasterio import Affine

from tests.formats import GRID, UTM, save_npy, save_raster

SMOOTHED_NEIGHBOUR = {"filter": "gaussian", "filter.sigma": 1.0, "model": "knn", "model.k": 1}


def noise(size=(60, 90), field=6, bands=16, seed=0):
    """Pure noise, under square fields of four classes at random that lie two pixels apart."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(size)
    classes = rng.permutation(np.resize([1, 2, 3, 4], -(-size[0] // field) * -(-size[1] // field)))
    labels = classes.reshape(-(-size[0] // field), -1)[rows // field, columns // field]
    inside = np.minimum(rows % field, columns % field) >= 2
    return rng.normal(10, 1, (*size, bands)).astype(np.float32), (labels * inside).astype(np.uint8)


def save_image(folder, name, cube, labels=None, at=(0, 0), crs=UTM, transform=GRID):
    """Into `cubes/` and `labels/`, with its corner `at` a row and column of the grid; as .npy if that is None."""
    for kind, values in (("cubes", cube), ("labels", labels)):
        (folder / kind).mkdir(exist_ok=True)
        if values is not None and at is None:
            save_npy(folder / kind / f"{name}.npy", values)
        elif values is not None:
            save_raster(
                folder / kind / f"{name}.tif", values, crs=crs, transform=transform @ Affine.translation(*at[::-1])
            )
    return {"cube": str(folder / "cubes"), "labels": str(folder / "labels")}


def save_tiles(folder, cube, labels, side, step=None, spread=1, located=True):
    """Squares of `side` pixels, every `step`. `spread` moves them apart on the ground."""
    for top in range(0, cube.shape[0] - side + 1, step or side):
        for left in range(0, cube.shape[1] - side + 1, step or side):
            window, at = np.s_[top : top + side, left : left + side], (spread * top, spread * left)
            data = save_image(folder, f"t_{top}_{left}", cube[window], labels[window], at if located else None)
    return data


def spec_of(data, **split):
    space = {"filter": {"gaussian": {"sigma": 1.0}}, "model": {"knn": {"k": 1}}}
    return {"name": "tiles", "data": data, "split": split, "space": space, "search": {"trials": 1}}
