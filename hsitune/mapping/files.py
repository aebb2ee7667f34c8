"""Class maps and class probabilities as files."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np

from hsitune.data.collection.members import path_of
from hsitune.data.colours import Colour
from hsitune.data.formats import gdal
from hsitune.data.labels import map_nodata
from hsitune.data.overwrite import refuse_overwriting
from hsitune.data.scene import Georeference
from hsitune.data.source import Source
from hsitune.data.writers import braced, envi_pair, map_fields, profile
from hsitune.errors import UserError
from hsitune.mapping.legend import beside_legend

GEOTIFF = (".tif", ".tiff")
ENVI = (".hdr", ".img", ".dat", ".bsq")
MAPS = (*GEOTIFF, *ENVI, ".png", ".npy")
ENVI_MARK = "hsitune class map"
PNG_SIDES = (600, 8000)  # the least and most pixels of the map's longer side


@dataclass(frozen=True)
class Legend:
    colours: Mapping[int, Colour]  # of every class, in order of id
    names: Mapping[int, str]

    @property
    def largest(self) -> int:
        return max(self.colours)

    @property
    def nodata(self) -> int:
        return map_nodata(self.colours)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int32) if self.nodata < 0 else np.min_scalar_type(max(self.largest, self.nodata))

    @property
    def tabulated(self) -> bool:
        """Whether tables of colours and names, with a row for every id up to the largest, can be written."""
        return self.dtype.itemsize <= 2

    def label(self, id_: int) -> str:
        return f"{id_} {self.names.get(id_, '')}".strip()

    def name_table(self) -> list[str]:
        names = {0: "Unclassified"} | {id_: self.names.get(id_) or f"Class {id_}" for id_ in self.colours}
        return [names.get(id_, "") for id_ in range(self.largest + 1)]


@dataclass(frozen=True)
class Outputs:
    map: Path
    probabilities: Path | None = None
    confidence: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.map, self.probabilities, self.confidence) if path]

    @property
    def names(self) -> dict[str, Any]:
        return {kind: path and str(path) for kind, path in asdict(self).items()}

    def for_images(self, images: Sequence[Source]) -> "list[Outputs]":
        """Checked. For a collection these are folders, in which each image gets a GeoTIFF of its name."""
        inputs = [[str(name) for name in (image.cube, image.lidar, image.labels) if name] for image in images]
        if not images[0].name:
            self._check(inputs[0])
            return [self]
        files = {path_of(name) for names in inputs for name in names}
        homes = {home for file in files for home in (file.parent.resolve(), file.resolve().parent, file.resolve())}
        for folder in self.paths:
            if folder.is_file() or folder.suffix.lower() in MAPS:
                raise UserError(f"Several cubes give a file each, so name a folder in place of {folder}.")
            if folder.resolve() in homes:
                raise UserError(f"{folder} holds inputs, which maps could overwrite or be taken for. Name another.")
        each = [Outputs(*(path and path / f"{image.name}.tif" for path in astuple(self))) for image in images]
        for outputs in each:
            outputs._check([])
        return each

    def _check(self, inputs: Sequence[str]) -> None:
        """Refuse outputs that cannot be written, or that would destroy an input."""
        suffix = self.map.suffix.lower()
        if suffix not in MAPS:
            raise UserError(
                f"Cannot tell a map format from {self.map.name}. End it in .tif, .hdr or .img (ENVI), .png or .npy."
            )
        for path in self.paths[1:]:
            if path.suffix.lower() not in GEOTIFF:
                raise UserError(f"Probabilities and confidence are written as GeoTIFF, so end {path.name} in .tif.")
        for path, other in combinations(self.paths, 2):
            if path.resolve() == other.resolve():
                raise UserError(f"Two outputs are both to be {path}. Give them different names.")
        for path in self.paths:
            refuse_overwriting(path, inputs)
        if suffix in ENVI:
            header, binary = envi_pair(self.map)
            ours = header.is_file() and ENVI_MARK.encode() in header.read_bytes()
            if (others := [file for file in (header, binary) if file.exists()]) and not ours:
                raise UserError(
                    f"Writing {self.map} would overwrite {others[0]}, which is not a map. Use another name."
                )


def check_legend(path: Path, legend: Legend) -> None:
    if path.suffix.lower() in ENVI and not legend.tabulated:
        raise UserError(f"An ENVI classification cannot hold class id {legend.largest}. Write a .tif instead.")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a place to write `path` and its companions. They move beside `path` only if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".hsitune-", dir=path.parent) as folder:
            yield Path(folder) / path.name
            files = list(Path(folder).iterdir())
            for file in files:  # a GIS would show an earlier map's overviews and legend
                for stale in (".ovr", ".aux.xml"):
                    path.with_name(file.name + stale).unlink(missing_ok=True)
            for file in files:
                file.replace(path.with_name(file.name))
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder and its free space."
        ) from error


def write_map(path: Path, ids: np.ndarray, legend: Legend, grid: Georeference | None) -> None:
    """In the format that the name asks for. No-data and unclassified pixels hold `legend.nodata`."""
    suffix = path.suffix.lower()
    if suffix in GEOTIFF:
        _write_geotiff(path, ids, legend, grid)
    elif suffix in ENVI:
        _write_envi(path, ids, legend, grid)
    elif suffix == ".png":
        _write_png(path, ids, legend, grid)
    else:
        with path.open("wb") as file:
            np.save(file, ids)


@contextmanager
def float_file(
    path: Path, size: tuple[int, int], names: Sequence[str], grid: Georeference | None
) -> Iterator[Callable[[slice, slice, np.ndarray], None]]:
    """Yield a function that writes a window, rows × columns × bands, to a GeoTIFF with a band for each name."""
    import rasterio
    from rasterio.windows import Window

    count = len(names)
    options = {"count": count, "dtype": "float32", "nodata": np.nan, "tiled": True, "interleave": "band"}
    with gdal.environment(), rasterio.open(path, "w", "GTiff", *size[::-1], **options, **profile(grid)) as file:
        file.descriptions = names
        yield lambda rows, columns, values: file.write(
            np.moveaxis(values, 2, 0), window=Window.from_slices(rows, columns)
        )
    if path.stat().st_size < 4 * count * size[0] * size[1]:  # GDAL only logs a failure to flush
        raise OSError("the file was cut short")


def _write_geotiff(path: Path, ids: np.ndarray, legend: Legend, grid: Georeference | None) -> None:
    from rasterio.io import MemoryFile

    options = {"count": 1, "dtype": ids.dtype, "nodata": legend.nodata, "compress": "deflate", "tiled": True}
    with gdal.environment(), MemoryFile() as memory:
        with memory.open("GTiff", *ids.shape[::-1], **options, **profile(grid)) as file:
            if legend.tabulated:
                opaque = {id_: (*rgb, 255) for id_, rgb in legend.colours.items()}
                file.write_colormap(1, {legend.nodata: (0, 0, 0, 0)} | opaque)
            file.update_tags(1, **{f"CLASS_{id_}": name for id_, name in legend.names.items()})
            file.write(ids, 1)
        path.write_bytes(memory.getbuffer())
    if (legend.names or legend.nodata) and legend.tabulated:  # GDAL and QGIS take names from beside the file
        dataset = ElementTree.Element("PAMDataset")
        table = ElementTree.SubElement(ElementTree.SubElement(dataset, "PAMRasterBand", band="1"), "CategoryNames")
        for name in legend.name_table():
            ElementTree.SubElement(table, "Category").text = name
        ElementTree.ElementTree(dataset).write(f"{path}.aux.xml", "utf-8")


def _write_envi(path: Path, ids: np.ndarray, legend: Legend, grid: Georeference | None) -> None:
    header, binary = envi_pair(path)
    names = [" ".join(re.sub(r"[,{}]", " ", name).split()) or "unused" for name in legend.name_table()]
    fields = {
        "description": f"{{{ENVI_MARK}}}",
        "lines": ids.shape[0],
        "samples": ids.shape[1],
        "bands": 1,
        "header offset": 0,
        "file type": "ENVI Classification",
        "data type": 1 if ids.itemsize == 1 else 12,
        "interleave": "bsq",
        "byte order": int(sys.byteorder == "big"),
        **map_fields(grid),
        "data ignore value": legend.nodata,
        "classes": len(names),
        "class names": braced(names),
        "class lookup": braced([", ".join(map(str, legend.colours.get(id_, (0, 0, 0)))) for id_ in range(len(names))]),
    }
    header.write_text("ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items()), "utf-8")
    binary.write_bytes(ids.data)


def _write_png(path: Path, ids: np.ndarray, legend: Legend, grid: Georeference | None) -> None:
    """The map in whole pixels, enlarged if it is small, with the legend on its right."""
    from PIL import PngImagePlugin

    stride, zoom = -(-max(ids.shape) // PNG_SIDES[1]), -(-PNG_SIDES[0] // max(ids.shape))
    classes = [(id_, legend.names.get(id_), rgb) for id_, rgb in legend.colours.items()]
    about = {"size": ids.shape, "zoom": zoom if stride == 1 else 0, "grid": grid and asdict(grid), "classes": classes}
    (info := PngImagePlugin.PngInfo()).add_text(ENVI_MARK, json.dumps(about))  # so that it can be read back as a map
    ids = ids[::stride, ::stride].repeat(zoom, 0).repeat(zoom, 1)
    colours = dict(sorted({legend.nodata: (0, 0, 0), **legend.colours}.items()))
    picture = np.array(list(colours.values()), np.uint8)[np.searchsorted(list(colours), ids)]

    labels = {id_: legend.label(id_) for id_ in legend.colours}
    if (ids == legend.nodata).any():
        labels[legend.nodata] = "no data or unclassified"
    page = beside_legend(picture, [(label, colours[id_]) for id_, label in labels.items()])
    page.save(path, "PNG", pnginfo=info)
