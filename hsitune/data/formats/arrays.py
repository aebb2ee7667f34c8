"""A cube from a file of named arrays: which array it is, how its axes lie, and what the others say about it."""

import re
from collections.abc import Sequence

import numpy as np

from hsitune.data import limits
from hsitune.data.axes import USUAL, arrange, axes_on_grid, fold, listed_by_column, parse_axes
from hsitune.data.formats.containers import Variable, choose, variables
from hsitune.data.formats.detect import File
from hsitune.data.formats.metadata import nanometres
from hsitune.data.lazy import Array
from hsitune.data.scene import Scene
from hsitune.errors import UserError

_WAVELENGTHS = re.compile(r"(wave?_?len?g|wvl|lambda|band_?cent)[^./]*$|(^|[./])(wl|wav|wave)s?$", re.IGNORECASE)
_NODATA = ("_FillValue", "Data_Ignore_Value", "data_ignore_value", "nodata", "missing_value")


def read_cube(file: File, axes: str | Sequence[str] | None, labels: np.ndarray | None) -> Scene:
    found = variables(file)
    names = parse_axes(axes) if axes else None
    size = _stated_size(found) if labels is None else labels.shape

    def on_grid(variable: Variable) -> tuple[str, ...]:
        return (axes_on_grid(variable.shape, size) if size else None) or ()

    def is_cube(variable: Variable) -> bool:
        return len(variable.shape) == len(names or USUAL) and min(variable.shape) > 1

    variable = choose(
        file,
        found,
        "cube",
        lambda variable: is_cube(variable) and bool(on_grid(variable)),
        is_cube,
        lambda variable: "bands" in on_grid(variable) and variable.shape != size and sorted(variable.shape)[-2] > 1,
        lambda variable: len(variable.shape) == 3,
        lambda variable: len(variable.shape) == 2 and min(variable.shape) > 1,
        lambda variable: len(found) == 1,
    )
    chosen = names or on_grid(variable) or USUAL[: max(2, len(variable.shape))]
    if len(chosen) != len(variable.shape):
        raise UserError(
            f"{file.path} holds {variable}, which is not {' × '.join(chosen)}. Give a cube, and check data.axes."
        )
    lengths = {"bands": 1, "columns": 1} | dict(zip(chosen, variable.shape, strict=True))
    shape = lengths.get("rows", lengths.get("pixels", 0)), lengths["columns"], lengths["bands"]
    limits.check_shape(file.path, shape, np.dtype(variable.dtype).itemsize)

    values, layout = variable.load(), " × ".join(chosen)
    cube: Array
    if "pixels" in chosen:
        table = values if chosen[0] == "pixels" else values.transpose((1, 0))
        size = size if size and size[0] * size[1] == table.shape[0] else (table.shape[0], 1)
        by_column = file.format.startswith("MATLAB") and min(size) > 1
        if labels is not None and labels.shape == size and min(size) > 1:
            by_column = listed_by_column(table, labels, by_column)
        cube = fold(table, size, by_column)
        layout += f", {'column by column' if by_column else 'row by row'} on a grid of {size[0]} × {size[1]}"
    else:
        cube = arrange(values, chosen)
    notes = () if chosen in (USUAL, names) and "pixels" not in chosen else (f"Read {variable} as {layout}.",)
    divisor = _attribute(variable, "Scale_Factor")  # NEON's; the CF convention's multiplies
    scale = 1 / divisor if divisor else _attribute(variable, "scale_factor")
    return Scene(cube, _wavelengths(found, variable, cube.shape[2]), nodata=_nodata(variable), scale=scale, notes=notes)


def read_layer(file: File, role: str, size: tuple[int, int]) -> Scene:
    """Labels or LiDAR, turned to lie on a grid of this size if they can."""
    found = variables(file)

    def on_grid(variable: Variable) -> bool:
        return axes_on_grid(variable.shape, size) is not None

    def is_plane(variable: Variable) -> bool:
        return on_grid(variable) and variable.size == size[0] * size[1]

    def is_whole(variable: Variable) -> bool:
        return is_plane(variable) and not np.any(np.nan_to_num(variable.load()[...]) % 1)

    def is_shallow(variable: Variable) -> bool:
        return on_grid(variable) and variable.size <= size[0] * size[1] * limits.LIDAR_CHANNELS

    tests = (is_whole, is_plane) if role == "labels" else (is_shallow,)
    if len(found) == 1 and not file.key:
        variable = found[0]
    else:
        variable = choose(file, found, f"{role} of {size[0]} × {size[1]} pixels", *tests, on_grid)
    limits.check_bytes(file.path, variable.size * np.dtype(variable.dtype).itemsize, limits.HELD_BYTES)
    if len(variable.shape) > 3 or not variable.shape or not variable.size:
        raise UserError(f"{file.path} holds {variable}. Give the {role} as rows × columns.")
    values = variable.load()[...]
    values = values[:, None] if values.ndim == 1 else values
    names = axes_on_grid(values.shape, size) or USUAL[: values.ndim]
    if "pixels" in names and min(size) == 1:  # beside a table of spectra
        values, names = (values if names[0] == "pixels" else values.T).reshape(*size, -1), USUAL
    cube = arrange(values, USUAL[:2] if "pixels" in names else names)
    return Scene(cube, nodata=_nodata(variable))


def _attribute(variable: Variable, name: str) -> float | None:
    value = np.asarray(variable.attributes.get(name, "")).ravel()
    return float(value[0]) if value.size == 1 and value.dtype.kind in "uif" else None


def _nodata(variable: Variable) -> float | None:
    return next((_attribute(variable, name) for name in _NODATA if name in variable.attributes), None)


def _stated_size(found: Sequence[Variable]) -> tuple[int, ...] | None:
    """Unmixing benchmarks keep bands × pixels, with the grid's size beside it."""
    scalars = {variable.name.lower(): variable for variable in found if variable.size == 1}
    if "nrow" in scalars and "ncol" in scalars:
        return tuple(int(scalars[name].load()[...].item()) for name in ("nrow", "ncol"))
    return None


def _wavelengths(found: Sequence[Variable], cube: Variable, bands: int) -> tuple[float, ...] | None:
    for variable in found:
        if _WAVELENGTHS.search(variable.name) and variable.size == bands == max(variable.shape, default=0):
            return nanometres(variable.load()[...])
    for name in filter(_WAVELENGTHS.search, cube.attributes):
        if (values := np.asarray(cube.attributes[name])).size == bands and values.dtype.kind in "uif":
            return nanometres(values)
    return None
