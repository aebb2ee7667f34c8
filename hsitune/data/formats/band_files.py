"""A cube that is kept one file a band, as a folder or a pattern, or one variable a band."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.axes import USUAL
from hsitune.data.formats import arrays, cf, containers, envi, rasters
from hsitune.data.formats.containers import as_text
from hsitune.data.formats.detect import File, locate, reading
from hsitune.data.formats.metadata import WAVELENGTHS, band_facts, calibration, from_names, lowered
from hsitune.data.grid import describe_grid, on_one_grid
from hsitune.data.scene import Scene
from hsitune.errors import UserError

IMAGES = (".tif", ".tiff", ".jp2", ".png", ".pgm", ".bmp", ".jpg", ".jpeg", ".asc", ".npy", *envi.EXTENSIONS[1:])
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")


def read(file: File) -> Scene | None:
    """None for a folder that holds no images, which may be one of GDAL's formats."""
    members = file.members
    images = [path for path in members if path.suffix.lower() in IMAGES]
    paths = images or [path for path in members if path.suffix.lower() == ".hdr"]
    if not (paths := paths if file.path.is_dir() else paths or members):
        return None
    others, series = paths, _series([path.name for path in paths])
    if file.path.is_dir() and not (paths := [path for path in paths if path.name in series]):
        raise UserError(
            f"The files in {file.path} are not one numbered series, from {others[0].name} to {others[-1].name}. "
            f"Name the cube, or its bands with a pattern such as {file.path / '*'}{others[0].suffix}."
        )
    paths = sorted(paths, key=lambda path: in_order(path.stem))
    limits.check_shape(file.path, (1, 1, len(paths)), 1)
    if len(others) == 1:
        return layer if (layer := open_band(paths[0])).bands > 1 or not file.path.is_dir() else None
    layers = []
    for path in paths:
        layers.append(open_band(path))
        if layers[-1].bands > 1:
            raise UserError(
                f"{path} has {layers[-1].bands} bands, so {file.path} is not one file a band. Name one cube, or pick "
                "the bands with a pattern."
            )
        if not on_one_grid(layers[-1], layers[0]):
            raise UserError(
                f"{path.name} has {describe_grid(layers[-1])}, and {paths[0].name} has {describe_grid(layers[0])}. Put "
                f"the bands on one grid, or pick them with a pattern such as {path.parent / '*_B*'}{path.suffix}."
            )
    notes = [f"Stacked {len(paths)} files as bands, from {paths[0].name} to {paths[-1].name}."]
    if left := [path.name for path in others if path not in paths]:
        notes.append(f"Left out {len(left)} file(s) that are named unlike the rest: {', '.join(left[:5])}.")
    return _stacked(file, layers, [path.stem for path in paths], tuple(notes))


def read_variables(file: File) -> Scene | None:
    """A netCDF file with a numbered variable for each band, and no cube."""
    found = containers.variables(file)
    images = [each for each in found if sum(length > 1 for length in each.shape) > 1]
    series = _series([each.name for each in images if len(each.shape) == 2])
    planes = sorted((each for each in images if each.name in series), key=lambda each: in_order(each.name))
    if len(planes) < 3 or len({each.shape for each in planes}) > 1 or any(len(each.shape) > 2 for each in images):
        return None
    limits.check_shape(file.path, (1, 1, len(planes)), 1)
    layers = []
    for plane in planes:
        layer = arrays.as_scene(file, found, plane, cf.stated_axes(found, plane) or USUAL[:2])
        about = {name: as_text(value) for name, value in lowered(plane.attributes).items() if WAVELENGTHS.search(name)}
        layers.append(replace(layer, wavelengths=band_facts(about, 1)["wavelengths"]))
    note = f"Stacked {len(planes)} variables as bands, from {planes[0].name} to {planes[-1].name}."
    return _stacked(file, layers, [each.name for each in planes], (note, *layers[0].notes))


def open_band(path: Path) -> Scene:
    with reading(path):
        return rasters.read(file := locate(path)) or arrays.read_layer(file, "band", (0, 0))


def in_order(name: str) -> list[tuple[float, str]]:
    """B2 before B10, and B8 before B8A."""
    parts = _NUMBER.split(name.lower())
    return [(float(part), "") if place % 2 else (0, part) for place, part in enumerate(parts)]


def _series(names: list[str]) -> list[str]:
    """The names that differ only in a number, beside which there may be previews and masks. Empty if unclear."""
    series = defaultdict(list)
    for name in names:
        series[re.sub(r"\d+(\.\d+)?([a-z]\b|[a-z](?=_))?", "#", name.lower())].append(name)
    largest, *rest = sorted(series.values(), key=len, reverse=True) or [[]]
    return [] if rest and 2 * len(rest[0]) > len(largest) else largest


def _stacked(file: File, layers: list[Scene], names: list[str], notes: tuple[str, ...]) -> Scene:
    stated = tuple(layer.wavelengths[0] for layer in layers if layer.wavelengths)
    centres = stated if len(stated) == len(layers) else band_facts(from_names(names), len(names))["wavelengths"]
    if stated and not centres:
        notes += (f"Only {len(stated)} of the bands state a wavelength, so none is used.",)
    cube, fills = lazy.joined([layer.cube for layer in layers]), [layer.nodata for layer in layers]
    limits.check_shape(file.path, cube.shape, cube.dtype.itemsize)
    cube, nodata = lazy.one_nodata(cube, fills)
    masks = [layer.mask for layer in layers if layer.mask is not None]

    def shown(window: lazy.Window) -> np.ndarray:
        return np.all([mask[window[0], window[1]] for mask in masks], 0)

    gains, offsets = ([getattr(layer.units, name)[0] for layer in layers] for name in ("scale", "offset"))
    return Scene(
        cube,
        centres,
        tuple(band for band, layer in enumerate(layers) if layer.bad_bands),
        nodata,
        georeference=layers[0].georeference,
        notes=notes,
        mask=lazy.LazyArray((*cube.shape[:2], 1), np.dtype(np.uint8), shown) if masks else None,
        **calibration(gains, offsets, len(layers)),
    )
