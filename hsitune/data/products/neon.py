"""NEON's airborne reflectance: HDF5, with an ENVI `map info` and an EPSG code among its metadata."""

import re
from dataclasses import replace

import numpy as np

from hsitune.data.axes import USUAL
from hsitune.data.formats import arrays, containers, envi, gdal
from hsitune.data.formats.detect import File
from hsitune.data.formats.metadata import as_numbers
from hsitune.data.scene import Scene

NAME = "NEON"


def read(file: File, size: tuple[int, ...] | None) -> Scene | None:
    found = containers.variables(file) if file.format == "HDF5" else []
    cubes = [each for each in found if each.leaf == "Reflectance_Data" and len(each.shape) == 3]
    if not cubes or (variable := containers.choose(file, found, "cube", cubes.__contains__)) not in cubes:
        return None
    scene = arrays.as_scene(file, found, variable, USUAL)
    texts = containers.texts(file, variable.name.replace("Reflectance_Data", "Metadata/Coordinate_System"))
    crs = next(
        filter(None, (gdal.wkt(texts.get(name, "")) for name in ("EPSG Code", "Coordinate_System_String"))), None
    )
    info = re.sub(r"(units=\w+\s*,)\s*(?=[-+\d])", r"\1 rotation=", texts.get("Map_Info", "").strip("{} "))
    grid = envi.georeference({"map info": f"{{{info}}}"}) if info else None
    centres, bad = np.array(scene.wavelengths or ()), set(scene.bad_bands)
    for name, value in variable.inherited.items():  # where water vapour absorbs
        if name.startswith("Band_Window_") and len(window := as_numbers(value)) == 2:
            bad.update(np.flatnonzero((centres >= window[0]) & (centres <= window[1])).tolist())
    return replace(scene, bad_bands=tuple(sorted(bad)), georeference=grid and replace(grid, crs=crs or grid.crs))
