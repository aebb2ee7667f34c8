"""PRISMA level 2: HDF-EOS5, with a cube of rows × bands × columns for each detector, longest wavelength first."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.formats import containers, gdal
from hsitune.data.formats.containers import Variable, as_text
from hsitune.data.formats.detect import File
from hsitune.data.formats.metadata import as_numbers, calibration, nanometres, widths
from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UserError

NAME = "PRISMA"
PIXEL = 30  # metres
_CUBE = re.compile(r"PRS_L(1|2[BCD])_HCO/Data.Fields/(VNIR|SWIR)_Cube$")


def read(file: File, size: tuple[int, ...] | None) -> Scene | None:
    found = containers.variables(file) if file.format == "HDF5" else []
    cubes = [each for each in found if _CUBE.search(each.name) and len(each.shape) == 3]
    if cubes and file.key:
        cubes = [each for each in cubes if each is containers.choose(file, found, "cube")]
    if not cubes:
        return None
    if len({cube.shape[::2] for cube in cubes}) > 1:
        raise UserError(f"In {file.path}, {cubes[0]} and {cubes[-1]} differ in size. Name one after a colon.")
    shape = *cubes[0].shape[::2], sum(cube.shape[1] for cube in cubes)
    limits.check_shape(file.path, shape, np.dtype(cubes[0].dtype).itemsize)
    centres, fwhm, good, gains, offsets = np.concatenate([_bands(file, cube) for cube in cubes], axis=1)
    # A channel that is switched off has a wavelength of 0, and no values.
    order = [band for band in np.argsort(centres, kind="stable").tolist() if centres[band] > 0]
    limits.check_shape(file.path, (*shape[:2], len(order)), 1)
    return Scene(
        lazy.picked(lazy.joined([cube.load().transpose((0, 2, 1)) for cube in cubes]), order),
        nanometres(centres[order], "nm"),
        tuple(np.flatnonzero(good[order] == 0).tolist()),
        nodata=0,
        fwhm=widths(fwhm[order], centres[order].tolist()),
        georeference=_grid(cubes[0].inherited) if "PRS_L2D" in cubes[0].name else None,
        **calibration(gains[order], offsets[order], len(order)),
    )


def _bands(file: File, cube: Variable) -> np.ndarray:
    """Each band's wavelength, width, flag, gain and offset."""
    detector, bands = cube.leaf[:4].capitalize(), cube.shape[1]

    def stated(name: str, default: Any) -> np.ndarray:
        return as_numbers(cube.inherited.get(name.format(detector), default))

    centres, good = stated("List_Cw_{}", ()), stated("List_Cw_{}_Flags", np.ones(bands))
    if not len(centres) == len(good) == bands:
        raise UserError(f"In {file.path}, List_Cw_{detector} does not list the {bands} bands of {cube}. Get it again.")
    fwhm = listed if len(listed := stated("List_Fwhm_{}", ())) == bands else np.zeros(bands)
    low, high = stated("L2Scale{}Min", 0), stated("L2Scale{}Max", 65535)
    if "PRS_L1" in cube.name:
        gain, offset = 1 / stated("ScaleFactor_{}", 1), -stated("Offset_{}", 0)
    else:
        gain, offset = (high - low) / 65535, low
    return np.array(np.broadcast_arrays(centres, fwhm, good, gain, offset))


def _grid(about: Mapping[str, Any]) -> Georeference | None:
    """The corners that the file gives are the centres of the corner pixels."""
    corner = [as_numbers(about.get(f"Product_ULcorner_{axis}", ())) for axis in ("easting", "northing")]
    if not all(map(len, corner)):
        return None
    transform = PIXEL, 0, corner[0][0] - PIXEL / 2, 0, -PIXEL, corner[1][0] + PIXEL / 2
    return gdal.grid(gdal.wkt(as_text(about.get("Epsg_Code", ""))), transform)
