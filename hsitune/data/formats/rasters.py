"""Files that state their own rows, columns and bands: which reader each gets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hsitune.data.formats import cf, containers, envi, gdal, tiff
from hsitune.data.formats.detect import CONTAINERS, File, reading
from hsitune.data.formats.metadata import overlaid
from hsitune.data.scene import Scene
from hsitune.errors import UserError

NETCDF = (".nc", ".nc4", ".cdf")


def read(file: File, axes: str | Sequence[str] | None = None, size: tuple[int, ...] | None = None) -> Scene | None:
    """Not yet read. None for a file of named arrays. Only a TIFF of a plain array can be turned by `axes` or `size`."""
    if file.format in CONTAINERS:
        scene = _netcdf_planes(file)
    elif not file.key and (pair := envi.find(file.path)):
        scene = envi.read(*pair)
    elif not file.key and envi.is_tiff(file.path):
        scene, plain = tiff.read(file.path, axes, size)
        scene, axes = _with_header(file.path, scene), None if plain else axes
    else:
        scene = _with_header(file.path, gdal.read(envi.data_file(file.path), file.key))
    return scene and ignoring(axes, scene, file)


def is_netcdf(file: File) -> bool:
    return file.format == "netCDF 3" or (file.format == "HDF5" and file.path.suffix.lower() in NETCDF)


def ignoring(axes: str | Sequence[str] | None, scene: Scene, file: File) -> Scene:
    if not axes:
        return scene
    rows, columns, bands = scene.cube.shape
    note = f"{file.path.name} states its own axes ({rows} rows, {columns} columns, {bands} bands), so axes is ignored."
    return replace(scene, notes=(*scene.notes, note))


def _with_header(path: Path, scene: Scene) -> Scene:
    header = envi.header_of(path, scene.cube.shape)
    return envi.overlay(scene, header) if header else overlaid(scene, envi.esri_facts(path, scene.bands))


def _netcdf_planes(file: File) -> Scene | None:
    """GDAL makes a cube of maps that have a variable each."""
    if not is_netcdf(file):
        return None
    found = containers.variables(file)
    images = [each for each in found if sum(length > 1 for length in each.shape) > 1]
    planes = [
        each
        for each in images
        if len(each.shape) == 2 and cf.coordinate(found, each, 0) and cf.coordinate(found, each, 1)
    ]
    if file.key or len(planes) < 2 or any(len(each.shape) > 2 and min(each.shape) > 1 for each in images):
        return None
    try:
        with reading(file.path):
            scene = gdal.read(file.path, None, "netCDF")
    except UserError:
        return None
    return scene if scene.georeference else None
