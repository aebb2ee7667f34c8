"""Which reader opens a file of polygons or points."""

import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hsitune.data.formats import geojson, labelme, ogr, points, roi_xml, zipped
from hsitune.data.formats.detect import TABLES, File, format_of, reading
from hsitune.data.formats.layer import Layer, NoLabels
from hsitune.data.formats.text import read_json
from hsitune.errors import UserError

_URI_MARKS = re.compile("[!;]")  # pyogrio cuts a path at these


def read_layer(file: File, encoding: str | None = None, located: bool = True) -> Layer:
    """`located`: the cube has a georeference, so of a table's map and pixel coordinates, the former will do."""
    import shapely

    with reading(file.path):
        if file.format == "zipped shapes":
            return _from_copy(file, zipped.unpack_shapes, encoding, located)
        if file.format not in (*TABLES, "GeoJSON", "KML", "ENVI ROI XML") and _URI_MARKS.search(str(file.path)):
            return _from_copy(file, _renamed, encoding, located)
        if file.format in TABLES:
            layer = points.read(file, encoding, located)
        elif file.format == "ENVI ROI XML":
            layer = roi_xml.read(file.path, encoding)
        elif file.format == "GeoJSON":
            document, notes = read_json(file.path, encoding)
            layer = (labelme if labelme.is_labelme(document) else geojson).read(file.path, document)
            layer = replace(layer, notes=notes + layer.notes)
        else:
            layer = ogr.read(file, encoding)
    coordinates, owners = shapely.get_coordinates(layer.shapes, return_index=True)
    if len(faulty := owners[~(np.abs(coordinates) < 1e15).all(1)]):
        raise ogr.unreadable(file.path, faulty[0])
    if not len(coordinates):
        raise NoLabels(f"{file} holds no polygon or point. Save the layer's edits, and try again.")
    return layer


def _from_copy(
    file: File, copy: Callable[[File, Path], tuple[Path, str | None]], encoding: str | None, located: bool
) -> Layer:
    with TemporaryDirectory() as folder:
        path, key = copy(file, Path(folder))
        try:
            if (kind := format_of(path)) == "zipped shapes":
                raise UserError(f"{path} is itself an archive. Unpack it, and name the file of shapes.")
            return read_layer(File(path, key, kind), encoding, located)
        except UserError as error:
            home = file.path if file.format == "zipped shapes" else file.path.parent
            raise type(error)(str(error).replace(folder, str(home))) from None


def _renamed(file: File, folder: Path) -> tuple[Path, str | None]:
    for part in file.path.parent.iterdir():
        if part.stem == file.path.stem and (part.is_file() or part == file.path):
            (shutil.copyfile if part.is_file() else shutil.copytree)(part, folder / _URI_MARKS.sub("_", part.name))
    return folder / _URI_MARKS.sub("_", file.path.name), file.key
