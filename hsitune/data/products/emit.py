"""EMIT radiance and reflectance: a swath in netCDF, with a geometry look-up table (GLT) that puts it on a map."""

from dataclasses import replace

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.axes import USUAL
from hsitune.data.formats import arrays, cf, containers
from hsitune.data.formats.detect import File
from hsitune.data.lazy import LazyArray, Window
from hsitune.data.scene import Cube, Scene
from hsitune.errors import UserError

NAME = "EMIT"
FILL = -9999
RUN = 16  # rows of the swath that are read together


def read(file: File, size: tuple[int, ...] | None) -> Scene | None:
    found = {each.name: each for each in containers.variables(file)} if file.format == "HDF5" else {}
    variable = found.get(file.key.strip("/")) if file.key else found.get("reflectance", found.get("radiance"))
    if not (variable and len(variable.shape) == 3 and "sensor_band_parameters/wavelengths" in found):
        return None
    axes = cf.stated_axes(list(found.values()), variable) or USUAL
    swath = arrays.as_scene(file, list(found.values()), variable, axes)
    grid = cf.stated_grid(variable.inherited)
    x, y = found.get("location/glt_x"), found.get("location/glt_y")
    if variable.dimensions[:1] not in ((), ("downtrack",), ("",)):  # another program has put it on the map already
        return swath
    if not (x and y) or size == swath.size != x.shape:
        why = "as the labels do" if x and y else "as the file has no look-up table"
        return replace(swath, georeference=None, notes=(*swath.notes, f"Kept the swath's geometry, {why}."))
    if len(x.shape) != 2 or x.shape != y.shape:
        raise UserError(f"In {file.path}, {x} and {y} are not one look-up table. Download it again.")
    limits.check_shape(file.path, (*x.shape, swath.bands), swath.cube.dtype.itemsize)
    limits.check_bytes(file.path, 8 * x.size, limits.UNPACKED_BYTES)
    rows, columns = (np.nan_to_num(table.load()[...]).astype(np.int32) - 1 for table in (y, x))  # from 1; 0 is none
    if rows.max() >= swath.size[0] or columns.max() >= swath.size[1]:
        raise UserError(f"The look-up table in {file.path} points beyond its {variable}. Give the whole granule.")
    fill = FILL if swath.nodata is None else swath.nodata
    cube = _looked_up(swath.cube, rows, columns, fill)
    note = f"Put the {swath.size[0]} × {swath.size[1]} swath on its map grid, by the file's look-up table."
    return replace(swath, cube=cube, nodata=fill, georeference=grid, notes=(*swath.notes, note))


def _looked_up(swath: Cube, rows: np.ndarray, columns: np.ndarray, fill: float) -> LazyArray:
    """A row of the map crosses the swath at a slant, so it is gathered from short runs of the swath's rows."""
    source = lazy.settled(swath, tallest=0 if np.prod(getattr(swath, "block", ())[:2]) > 1 else lazy.TALL_BLOCK)
    dtype = np.result_type(swath.dtype, np.int16)

    def read(window: Window) -> np.ndarray:
        down, across = rows[window[:2]], columns[window[:2]]
        values = np.full((*down.shape, window[2].stop - window[2].start), fill, dtype)
        runs = np.where((down >= 0) & (across >= 0), down // RUN, -1)
        for run in np.unique(runs[runs >= 0]):
            wanted = runs == run
            values[wanted] = source[down[wanted], across[wanted], window[2]]
        return values

    return LazyArray((*rows.shape, swath.shape[2]), dtype, read)
