"""A cube that is kept one file a band, as a folder or a pattern."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.formats import arrays, envi, rasters
from hsitune.data.formats.detect import File, locate, reading
from hsitune.data.formats.metadata import calibration, from_names, nanometres
from hsitune.data.grid import describe_grid, on_one_grid
from hsitune.data.scene import Scene
from hsitune.errors import UserError

_IMAGES = (".tif", ".tiff", ".jp2", ".png", ".pgm", ".bmp", ".jpg", ".jpeg", ".asc", ".npy", *envi.EXTENSIONS[1:])
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")


def read(file: File) -> Scene | None:
    """None for a folder that holds no images, which may be one of GDAL's formats."""
    members = file.members
    images = [path for path in members if path.suffix.lower() in _IMAGES]
    paths = images or [path for path in members if path.suffix.lower() == ".hdr"]
    if not (paths := paths if file.path.is_dir() else paths or members):
        return None
    others, paths = paths, sorted(_series(file, paths) if file.path.is_dir() else paths, key=_in_order)
    limits.check_shape(file.path, (1, 1, len(paths)), 1)
    if len(others) == 1:
        return layer if (layer := _layer(paths[0])).bands > 1 or not file.path.is_dir() else None
    layers = []
    for path in paths:
        layers.append(_layer(path))
        if layers[-1].bands > 1:
            raise UserError(
                f"{path} has {layers[-1].bands} bands, so {file.path} is not one file a band. Name one cube; to train "
                "on several, list each under data."
            )
        if not on_one_grid(layers[-1], layers[0]):
            raise UserError(
                f"{path.name} has {describe_grid(layers[-1])}, and {paths[0].name} has {describe_grid(layers[0])}. Put "
                f"the bands on one grid, or pick them with a pattern such as {path.parent / '*_B*'}{path.suffix}."
            )
    notes = [f"Stacked {len(paths)} files as bands, from {paths[0].name} to {paths[-1].name}."]
    if left := [path.name for path in others if path not in paths]:
        notes.append(f"Left out {len(left)} file(s) that are named unlike the rest: {', '.join(left[:5])}.")
    stated = [layer.wavelengths[0] for layer in layers if layer.wavelengths]
    centres = tuple(stated) if len(stated) == len(paths) else _named_wavelengths(paths)
    if stated and not centres:
        notes.append(f"Only {len(stated)} of the files state a wavelength, so none is used.")
    return _stacked(file, layers, centres, tuple(notes))


def _layer(path: Path) -> Scene:
    with reading(path):
        return rasters.read(file := locate(path)) or arrays.read_layer(file, "band", (0, 0))


def _in_order(path: Path) -> list[tuple[float, str]]:
    """B2 before B10, and B8 before B8A."""
    parts = _NUMBER.split(path.stem.lower())
    return [(float(part), "") if place % 2 else (0, part) for place, part in enumerate(parts)]


def _series(file: File, paths: list[Path]) -> list[Path]:
    """The files whose names differ only in a number, beside which there may be previews, masks and labels."""
    series = defaultdict(list)
    for path in paths:
        series[re.sub(r"\d+(\.\d+)?([a-z]\b|[a-z](?=_))?", "#", path.name.lower())].append(path)
    largest, *rest = sorted(series.values(), key=len, reverse=True)
    if rest and 2 * len(rest[0]) > len(largest):
        raise UserError(
            f"The files in {file.path} are not one numbered series: it has {largest[0].name} and {rest[0][0].name}. "
            f"Name the cube, or its bands with a pattern such as {file.path / '*'}{largest[0].suffix}."
        )
    return largest


def _named_wavelengths(paths: list[Path]) -> tuple[float, ...] | None:
    """From `450nm`, or from the one number that differs between the names if it can only be a wavelength."""
    numbers = zip(*(_NUMBER.findall(path.stem) for path in paths), strict=False)
    varying = [each for each in numbers if len(set(each)) > 1]
    fields = from_names([path.stem for path in paths]) or (from_names(varying[-1]) if varying else {})
    return nanometres(fields["wavelength"].split(","), fields["wavelength units"]) if fields else None


def _stacked(file: File, layers: list[Scene], centres: tuple[float, ...] | None, notes: tuple[str, ...]) -> Scene:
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
