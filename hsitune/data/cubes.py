"""Which reader a cube gets: a product's, an archive's, a raster's, or that of named arrays."""

import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data import products
from hsitune.data.formats import archives, arrays, band_files, rasters
from hsitune.data.formats.detect import File, locate, reading
from hsitune.data.lazy import Array, LazyArray
from hsitune.data.scene import Scene
from hsitune.errors import UserError

_CONTAINERS = (".he5", ".h5", ".hdf5", *rasters.NETCDF, ".mat")
Axes = str | Sequence[str] | None


def open_cube(file: File, axes: Axes = None, labels: Array | None = None) -> tuple[str | None, Scene]:
    """The name of the product, if it is one, and the scene, not yet read. `labels` may settle a bare array's axes."""
    size = None if labels is None else labels.shape
    if archives.is_archive(file.path):
        return _unpacked(file, axes, labels)
    alone = [path for path in file.members if path.suffix.lower() in (*_CONTAINERS, ".tif", ".tiff", ".jp2", ".hdr")]
    if len(alone) == 1 and alone[0].suffix.lower() in _CONTAINERS:  # a product's folder, with its previews and notes
        file = replace(locate(alone[0]), key=file.key)
    if product := products.read(file, size):
        return product[0], rasters.ignoring(axes, product[1], file)
    scene = open_raster(file, axes, size)
    if not (scene or file.key) and rasters.is_netcdf(file) and (stacked := band_files.read_variables(file)):
        scene = rasters.ignoring(axes, stacked, file)
    return None, scene or arrays.read_cube(file, axes, labels)


def open_raster(file: File, axes: Axes = None, size: tuple[int, ...] | None = None) -> Scene | None:
    """A file or files that state their own rows, columns and bands, not yet read. None for a file of named arrays."""
    stacked = None if file.path.is_file() else band_files.read(file)
    return rasters.ignoring(axes, stacked, file) if stacked else rasters.read(file, axes, size)


def _unpacked(file: File, axes: Axes, labels: Array | None) -> tuple[str | None, Scene]:
    folder = Path(tempfile.mkdtemp(prefix="hsitune-"))

    def read(window: tuple[slice, ...]) -> np.ndarray:
        return np.asarray(cube[window])

    remove = weakref.finalize(read, shutil.rmtree, folder, ignore_errors=True)
    try:
        with reading(file.path):
            archives.unpack(file.path, folder)
            name, scene = open_cube(replace(locate(folder), key=file.key), axes, labels)
    except UserError as error:
        remove()
        raise UserError(str(error).replace(str(folder), str(file.path))) from None
    cube: Any = scene.cube
    return name, replace(scene, cube=LazyArray(cube.shape, cube.dtype, read, getattr(cube, "block", ())))
