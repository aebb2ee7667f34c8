"""A cube from a file of named arrays: which array it is, how its axes lie, and what the others say about it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsitune.data import limits
from hsitune.data.axes import BSQ, USUAL, arrange, axes_on_grid, fold, listed_by_column, parse_axes
from hsitune.data.formats import band_lists, cf
from hsitune.data.formats.containers import Variable, choose, variables
from hsitune.data.formats.detect import File
from hsitune.data.formats.metadata import overlaid
from hsitune.data.lazy import Array
from hsitune.data.scene import Scene
from hsitune.errors import UserError

_BY_BAND_AXIS = {0: BSQ, 1: ("rows", "bands", "columns"), 2: USUAL}


def read_cube(file: File, axes: str | Sequence[str] | None, labels: Array | None) -> Scene:
    found = variables(file)
    names = parse_axes(axes) if axes else None
    size = _stated_size(found) if labels is None else labels.shape

    def on_grid(variable: Variable) -> tuple[str, ...]:
        return (axes_on_grid(variable.shape, size) if size else None) or ()

    def by_wavelengths(variable: Variable) -> tuple[str, ...]:
        axis = band_lists.band_axis(found, variable) if len(variable.shape) == 3 else None
        return () if axis is None else _BY_BAND_AXIS[axis]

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
    stated = cf.stated_axes(found, variable)
    chosen = names or stated or _agreed(variable, by_wavelengths(variable), size) or on_grid(variable)
    chosen = chosen or USUAL[: max(2, len(variable.shape))]
    if len(chosen) != len(variable.shape):
        raise UserError(
            f"{file.path} holds {variable}, which is not {' × '.join(chosen)}. Give a cube, and check data.axes."
        )
    layout = " × ".join(chosen)
    if "pixels" not in chosen:
        notes = () if chosen in (USUAL, names) else (f"Read {variable} as {layout}.",)
        if stated and stated != chosen:
            notes = (f"Read {variable} as {layout}, as axes says, though the file says {' × '.join(stated)}.",)
        return overlaid(as_scene(file, found, variable, chosen), {"notes": notes})

    _check_shape(file, variable, chosen)
    table = variable.load() if chosen[0] == "pixels" else variable.load().transpose((1, 0))
    size = size if size and size[0] * size[1] == table.shape[0] else (table.shape[0], 1)
    by_column = file.format.startswith("MATLAB") and min(size) > 1
    if labels is not None and labels.shape == size and min(size) > 1:
        by_column = listed_by_column(table, labels[...], by_column)
    layout += f", {'column by column' if by_column else 'row by row'} on a grid of {size[0]} × {size[1]}"
    scene = _described(fold(table, size, by_column), found, variable, chosen)
    return overlaid(scene, {"notes": (f"Read {variable} as {layout}.",)})


def as_scene(file: File, found: Sequence[Variable], variable: Variable, axes: Sequence[str]) -> Scene:
    """An image, with all that the file says about it."""
    _check_shape(file, variable, axes)
    return cf.located(_described(arrange(variable.load(), axes), found, variable, axes), file, found, variable, axes)


def _described(cube: Array, found: Sequence[Variable], variable: Variable, axes: Sequence[str]) -> Scene:
    facts = band_lists.band_facts(found, variable, axes.index("bands")) if "bands" in axes else {}
    return cf.calibrated(Scene(cube, **facts), variable)


def _check_shape(file: File, variable: Variable, axes: Sequence[str]) -> None:
    lengths = {"bands": 1, "columns": 1} | dict(zip(axes, variable.shape, strict=True))
    shape = lengths.get("rows", lengths.get("pixels", 0)), lengths["columns"], lengths["bands"]
    limits.check_shape(file.path, shape, np.dtype(variable.dtype).itemsize)


def _agreed(variable: Variable, axes: tuple[str, ...], size: tuple[int, ...] | None) -> tuple[str, ...]:
    """The axes, unless the labels lie on another grid."""
    grid = tuple(variable.shape[axes.index(axis)] for axis in USUAL[:2] if axes)
    return axes if size in (None, grid) else ()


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
    variable = replace(variable, inherited=cf.without_units(variable.inherited))  # which are the cube's
    if names := cf.stated_axes(found, variable):
        return as_scene(file, found, variable, names)
    values = variable.load()[...]
    values = values[:, None] if values.ndim == 1 else values
    names = axes_on_grid(values.shape, size) or USUAL[: values.ndim]
    if "pixels" in names and min(size) == 1:  # beside a table of spectra
        values, names = (values if names[0] == "pixels" else values.T).reshape(*size, -1), USUAL
    cube = arrange(values, USUAL[:2] if "pixels" in names else names)
    return cf.calibrated(Scene(cube), variable)


def _stated_size(found: Sequence[Variable]) -> tuple[int, ...] | None:
    """Unmixing benchmarks keep bands × pixels, with the grid's size beside it."""
    scalars = {variable.name.lower(): variable for variable in found if variable.size == 1}
    if "nrow" in scalars and "ncol" in scalars:
        return tuple(int(scalars[name].load()[...].item()) for name in ("nrow", "ncol"))
    return None
