"""Reading a cube and its LiDAR from files of any format."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsitune.data import limits
from hsitune.data.cubes import open_cube, open_raster
from hsitune.data.formats import arrays, containers, roi
from hsitune.data.formats.detect import VECTORS, File, locate, reading
from hsitune.data.grid import describe_grid, needs_resampling, resampled, under
from hsitune.data.lazy import Array, picked, settled, squeezed
from hsitune.data.scene import Scene
from hsitune.errors import UserError


def read_scene(
    path: str | Path | File,
    *,
    drop_bands: Sequence[int | str] | None = None,
    nodata: float | None = None,
    axes: str | Sequence[str] | None = None,
    labels: str | Path | File | None = None,
) -> Scene:
    """The cube in a file, or in `file:key`. `labels` names a file whose grid settles the axes of a bare array."""
    file = locate(path)
    with reading(file.path):
        if file.format in VECTORS or file.format == "ENVI ROI":
            raise UserError(f"{file} holds labels ({file.format}), not a cube. Give it as the labels.")
        _, scene = open_cube(file, axes, _label_grid(locate(labels)) if labels else None)
        scene = replace(scene, cube=settled(scene.cube), mask=scene.mask and settled(scene.mask))
    return overridden(scene, drop_bands, nodata)


def overridden(scene: Scene, drop_bands: Sequence[int | str] | None, nodata: float | None) -> Scene:
    if nodata is not None:
        scene = replace(scene, nodata=nodata)
    if drop_bands is None:
        return scene
    dropped: set[int] = set()
    for entry in filter(None, re.split(r"\s*[,;]\s*", ",".join(str(entry).strip() for entry in drop_bands))):
        span = re.fullmatch(r"(\d+)(?:\s*[-–]\s*(\d+))?", entry)
        if not span or not int(span[1]) <= int(span[2] or span[1]) < scene.bands:
            raise UserError(
                f"data.drop_bands has {entry}, and the cube's bands are 0 to {scene.bands - 1}. Give indices from 0, "
                "or rising spans such as 3-7."
            )
        dropped.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return replace(scene, bad_bands=tuple(sorted(dropped)))


def read_lidar(path: str | Path | File, scene: Scene, *, resample: bool = False) -> np.ndarray:
    """Rows × columns × channels on the scene's grid, as float32 with NaN for no-data."""
    file = locate(path)
    with reading(file.path):
        layer = open_layer(file, "LiDAR", scene)
        moved = needs_resampling(layer, scene, f"LiDAR {file}", resample)
        if layer.bands > limits.LIDAR_CHANNELS:
            raise UserError(
                f"The LiDAR {file} has {layer.bands} channels, and the limit is {limits.LIDAR_CHANNELS}. Check that "
                "it is not the cube."
            )
        raw = (layer := under(layer, scene) if moved and scene.name else layer).cube[:, :]
        with np.errstate(over="ignore"):
            heights = np.array(raw, np.float32, order="C")
        # Elevation models often use -9999, -32768 or the lowest float without saying so.
        missing = ~(np.abs(heights) < 1e30) | np.isin(heights, (-9999, -32767, -32768))
        if layer.nodata is not None and abs(layer.nodata) < 1e30:
            missing |= heights == np.float32(layer.nodata)
        heights[missing] = np.nan
        heights[np.logical_not(layer.shown(slice(None), slice(None)))] = np.nan
        heights = layer.units.apply(heights)
        heights = resampled(heights, layer, scene) if moved else heights
    if np.isnan(heights).any(-1).all():
        raise UserError(f"The LiDAR {file} has no value on the cube. {both_grids(layer, scene)}")
    return heights


def open_layer(file: File, role: str, scene: Scene) -> Scene:
    if file.format in VECTORS or file.format == "ENVI ROI":
        raise UserError(f"{file} holds shapes or regions, and the {role} must be a raster. Rasterise it first.")
    layer = open_raster(file, size=scene.size) or arrays.read_layer(file, role, scene.size)
    if role == "labels" and layer.bands > 4:  # up to that, it may be a colour mask
        raise UserError(
            f"The labels {file} have {layer.bands} bands, so they look like abundances, LiDAR or a cube. Give one band "
            "with a whole number for each class; LiDAR goes in data.lidar."
        )
    limits.check_bytes(file.path, 4 * layer.size[0] * layer.size[1] * layer.bands, limits.HELD_BYTES)
    return layer


def both_grids(layer: Scene, scene: Scene) -> str:
    return f"It has {describe_grid(layer)}, and the cube {describe_grid(scene)}. Check that they show one place."


def _label_grid(file: File) -> Array | None:
    """The labels as stored, if that much is clear before the cube is read. Their faults are for their own reader."""
    with suppress(UserError), reading(file.path):
        if file.format in VECTORS:
            return None
        if file.format == "ENVI ROI":
            return roi.read(file.path).ids
        if layer := open_raster(file):
            return squeezed(picked(layer.cube, [0]), [2])
        found = containers.variables(file)
        if file.key:
            found = [containers.choose(file, found, "labels")]
        planes = [variable for variable in found if len(variable.shape) in (1, 2) and variable.size]
        planes = [variable for variable in planes if len(variable.shape) == 2 and min(variable.shape) > 1] or planes
        if not planes:
            return None
        smallest = min(planes, key=lambda variable: variable.size)  # a larger one may be the table of spectra
        limits.check_bytes(file.path, 4 * smallest.size, limits.HELD_BYTES)
        values = smallest.load()[...]
        return values.reshape(-1, 1) if values.size == max(values.shape) else values
    return None
