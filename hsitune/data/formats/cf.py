"""What netCDF and HDF5 files say about an array: its axes, grid, scale and no-data, by the CF conventions and kin."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.axes import named_axes
from hsitune.data.formats import gdal
from hsitune.data.formats.containers import Variable, as_text
from hsitune.data.formats.detect import File
from hsitune.data.formats.metadata import as_numbers, calibration, lowered
from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UserError

_NODATA = ["fillvalue", "data ignore value", "nodata", "missing value", "nodata value", "no data value", "fill value"]
_NODATA += ["nodatavalue", "no data"]
_SCALES = ("scale factor", "data gain values", "scalefactor", "scale", "scales", "gain", "gains", "slope")
_OFFSETS = ("add offset", "data offset values", "addoffset", "offset", "offsets", "intercept")
_MARKS = {"x": "x", "y": "y", "longitude": "x", "latitude": "y"}
_MARKS |= {"projection_x_coordinate": "x", "projection_y_coordinate": "y"}
_EVEN = 0.05  # of a pixel


def coordinate(found: Sequence[Variable], variable: Variable, axis: int) -> Variable | None:
    """The vector that is named after one of the variable's dimensions."""
    if not variable.dimensions:
        return None
    name, shape = variable.dimensions[axis], (variable.shape[axis],)
    return variable.nearest([other for other in found if other.leaf == name and other.shape == shape])


def stated_axes(found: Sequence[Variable], variable: Variable) -> tuple[str, ...] | None:
    def word(axis: int) -> str:
        about = vector.attributes if (vector := coordinate(found, variable, axis)) else {}
        marks = (_MARKS.get(as_text(about.get(name, "")).lower()) for name in ("axis", "standard_name"))
        return next(filter(None, marks), variable.dimensions[axis])

    return named_axes([word(axis) for axis in range(len(variable.dimensions))])


def calibrated(scene: Scene, variable: Variable) -> Scene:
    """With the variable's scale, offset and no-data value. Its groups may state them too, under the exact names."""
    own, above = lowered(variable.attributes), lowered(variable.inherited)

    def stated(names: Sequence[str]) -> np.ndarray:
        exact = [as_numbers(place[name]) for place in (own, above) for name in names[:2] if name in place]
        vague = [as_numbers(own[name]) for name in names[2:] if name in own]
        return next(iter(exact + [values for values in vague if len(values) in (1, scene.bands)]), np.empty(0))

    gains, offsets = stated(_SCALES), stated(_OFFSETS)
    if (
        any(re.fullmatch("Scale[_ ]?Factor", name) for name in variable.attributes) and (gains > 1).all()
    ):  # as NEON spells and means it
        gains = 1 / gains
    elif not len(gains):
        gains = 1 / (divisors := stated(["reflectance scale factor"]))[divisors > 0]
    scene = replace(scene, **calibration(gains, offsets, scene.bands))
    fills = [as_numbers(place[name]) for place in (own, above) for name in _NODATA if name in place]
    if as_text(own.get("unsigned", "")) == "true":
        fills = [fill % 256.0**scene.cube.dtype.itemsize for fill in fills]
    by_band = [fill for fill in fills if len(fill) == scene.bands > 2]
    values = list(dict.fromkeys(float(value) for fill in fills for value in fill if not np.isnan(value)))
    if len(values) > 1:
        return replace(scene, cube=lazy.with_nan(scene.cube, by_band or values[:8]))
    return replace(scene, nodata=values[0] if values else np.nan if any(map(len, fills)) else None)


def without_units(attributes: Mapping[str, Any]) -> dict[str, Any]:
    names = *_SCALES, *_OFFSETS, *_NODATA, "reflectance scale factor"
    return {name: value for name, value in lowered(attributes).items() if name not in names}


def stated_grid(attributes: Mapping[str, Any], crs: str | None = None) -> Georeference | None:
    """From attributes that hold a transform, in GDAL's order or an affine's."""
    about = lowered(attributes)
    for name, order in (("geotransform", [1, 2, 0, 4, 5, 3]), ("transform", range(6))):
        if len(values := as_numbers(about.get(name, ()))) in (6, 9):
            return gdal.grid(crs or _stated_crs(about), values[list(order)].tolist())
    return None


def located(scene: Scene, file: File, found: Sequence[Variable], variable: Variable, axes: Sequence[str]) -> Scene:
    """On the grid that the file states, turned north up."""
    name = re.split(r"[:\s]", as_text(variable.attributes.get("grid_mapping", "")))[0]
    mapping = variable.nearest([other for other in found if other.leaf in (name or "spatial_ref", name or "crs")])
    about = {**variable.inherited, **variable.attributes, **(mapping.attributes if mapping else {})}
    crs = _stated_crs(lowered(about)) or (_mapped_crs(file, variable) if "grid_mapping_name" in about else None)
    y, x = (coordinate(found, variable, axes.index(axis)) for axis in ("rows", "columns"))
    if not (x and y and min(scene.size) > 1):
        return replace(scene, georeference=stated_grid(about, crs))

    limits.check_bytes(file.path, 8 * max(scene.size), limits.UNPACKED_BYTES)
    xs, ys = _positions(x), _positions(y)
    words = " ".join([x.leaf, *(as_text(x.attributes.get(key, "")) for key in ("units", "standard_name"))]).lower()
    if not crs and re.search(r"^lon|degrees?_?e|longitude", words) and "grid_long" not in words:
        crs, xs = gdal.wkt("EPSG:4326"), xs - 360 * (xs.min() > 180)
    if not np.isfinite(np.concatenate([xs, ys])).all():
        return replace(scene, notes=(*scene.notes, "Some coordinates are missing, so the file has no georeference."))
    if not (crs or "projection" in words or np.abs(ys).min() > 100_000):  # pixel numbers, or a bench's millimetres
        return replace(scene, georeference=stated_grid(about))
    steps = [(values[-1] - values[0]) / (len(values) - 1) for values in (xs, ys)]
    for values, step, vector in zip((xs, ys), steps, (x, y), strict=True):
        rounding = np.abs(values).max() * 2e-7 * (vector.dtype == "float32")
        if not (
            step
            and np.abs(values - np.linspace(values[0], values[-1], len(values))).max() <= _EVEN * abs(step) + rounding
        ):
            note = f"The coordinates in {vector.name} are not evenly spaced, so the file has no georeference."
            return replace(scene, notes=(*scene.notes, note))
    width, height = np.abs(steps)
    transform = width, 0, xs.min() - width / 2, 0, -height, ys.max() + height / 2
    scene = replace(scene, georeference=gdal.grid(crs, [float(f"{value:.12g}") for value in transform]))
    if backwards := [axis for axis, wrong in enumerate((steps[1] > 0, steps[0] < 0)) if wrong]:
        note = f"Flipped {variable.name}, so that north is up and east to the right."
        scene = replace(scene, cube=lazy.flipped(scene.cube, backwards), notes=(*scene.notes, note))
    return scene


def values_of(vector: Variable) -> np.ndarray:
    """A coordinate's, which may be packed like any other variable's."""
    scale, offset = (as_numbers(vector.attributes.get(*each)) for each in (("scale_factor", 1), ("add_offset", 0)))
    return np.asarray(np.ravel(vector.load()[...]) * scale + offset)


def _positions(vector: Variable) -> np.ndarray:
    return values_of(vector) * (1000 if as_text(vector.attributes.get("units", "")).startswith(("km", "kilom")) else 1)


def _stated_crs(about: Mapping[str, Any]) -> str | None:
    names = "crs wkt", "spatial ref", "crs", "epsg", "epsg code", "coordinate system string", "proj4"
    return next(filter(None, (gdal.wkt(as_text(about[name])) for name in names if name in about)), None)


def _mapped_crs(file: File, variable: Variable) -> str | None:
    """GDAL knows the projections that CF spells out parameter by parameter."""
    with suppress(UserError):
        return gdal.netcdf_crs(file.path, variable.name)
    return None
