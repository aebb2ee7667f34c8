"""Reading labels from files of any format."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hsitune.data import limits
from hsitune.data.classes import check_several
from hsitune.data.formats import envi, gdal, points, roi, vectors
from hsitune.data.formats.detect import TABLES, VECTORS, File, locate, reading
from hsitune.data.formats.metadata import Legend
from hsitune.data.formats.text import read_text
from hsitune.data.grid import needs_resampling, resampled
from hsitune.data.label_files.colour_masks import colour_labels
from hsitune.data.label_files.shapes import shape_labels
from hsitune.data.label_files.unlabelled import UNDECLARED, Convention, UnclearIds
from hsitune.data.label_files.values import raster_labels
from hsitune.data.labels import Labels
from hsitune.data.readers import both_grids, open_layer
from hsitune.data.scene import Scene
from hsitune.errors import UnknownFormat, UserError

FORMATS = (
    "Give a raster or colour mask (GeoTIFF, PNG, MATLAB, NumPy, an ENVI classification), shapes (GeoPackage, "
    "Shapefile, GeoJSON, KML), points in a CSV or Excel table, ENVI's regions (XML or text), or LabelMe's or "
    "QuPath's JSON."
)


def read_labels(
    path: str | Path | File,
    scene: Scene,
    *,
    class_field: str | None = None,
    resample: bool = False,
    one_class: bool = False,
    convention: Convention = UNDECLARED,
    encoding: str | None = None,
) -> Labels:
    """Labels on the scene's grid. `one_class` lets a mask, or one scene of several, hold a single class."""
    file = locate(path)
    with reading(file.path):
        if file.format in TABLES and (values := points.read_grid(file, encoding, scene.size)) is not None:
            labels = raster_labels(file.path.name, Scene(values[..., None]), Legend(), convention)
        elif file.format in VECTORS:
            layer = vectors.read_layer(file, encoding, located=bool(scene.georeference))
            labels = shape_labels(file, layer, scene, class_field, convention)
        elif file.format == "ENVI ROI":
            labels = roi.read(file.path, scene.size, encoding)
        else:
            labels = _raster_labels(file, scene, resample, convention, encoding)
    if not (one_class and labels.ids.any()):
        check_several(labels, str(file))
    return labels


def find_class_field(path: str | Path, encoding: str | None = None) -> str | None:
    """The field that holds the class, if the file holds shapes and just one field is likely to."""
    with suppress(UserError):  # which reading the labels will report
        if (file := locate(path)).format in VECTORS and not (layer := vectors.read_layer(file, encoding)).class_field:
            return fields[0] if len(fields := layer.class_fields) == 1 else None
    return None


def inspected_labels(file: File, layer: Scene, encoding: str | None) -> Labels | None:
    """A raster's classes as the file alone states them. None if it holds measurements."""
    picture = layer.bands <= 4 and file.path.suffix.lower() in (".png", ".bmp", ".gif", ".tif", ".tiff")
    if layer.bands > 1 and not (picture and layer.cube.dtype == "uint8"):
        return None
    with suppress(UserError), reading(file.path):
        legend = raster_legend(file, encoding, layer)
        try:
            labels = raster_classes(file.path.name, layer, legend, UNDECLARED)
        except UnclearIds as unclear:
            labels = replace(
                raster_classes(file.path.name, layer, legend, Convention(unlabelled=[0])), notes=(str(unclear),)
            )
        return labels if labels.ids.any() else None
    return None


def raster_classes(name: str, layer: Scene, legend: tuple[Legend, tuple[str, ...]], convention: Convention) -> Labels:
    if layer.bands > 1:
        return colour_labels(name, layer, convention)
    labels = raster_labels(name, layer, legend[0], convention)
    return replace(labels, notes=legend[1] + labels.notes)


def raster_legend(file: File, encoding: str | None, layer: Scene) -> tuple[Legend, tuple[str, ...]]:
    """A raster's names and colours, and notes."""
    if file.format != "raster" or layer.bands > 1:
        return Legend(), ()
    if not (pair := None if file.key else envi.find(file.path)):
        return gdal.legend(file.path, file.key, encoding)
    text, notes = read_text(pair[0].path, limits.HEADER_BYTES, encoding)
    return envi.legend(replace(pair[0], fields=envi.parse(text))), notes


def raster_layer(file: File, scene: Scene) -> Scene:
    if file.path.suffix.lower() in (".dbf", ".shx", ".prj", ".cpg"):
        raise UserError(f"{file.path} is one part of a Shapefile. Name {file.path.with_suffix('.shp').name} instead.")
    try:
        return open_layer(file, "labels", scene)
    except UnknownFormat:
        raise UserError(f"{file} is in no format of labels that hsitune reads. {FORMATS}") from None


def _raster_labels(file: File, scene: Scene, resample: bool, convention: Convention, encoding: str | None) -> Labels:
    layer = raster_layer(file, scene)
    moved = needs_resampling(layer, scene, f"label raster {file}", resample)
    labels = raster_classes(file.path.name, layer, raster_legend(file, encoding, layer), convention)
    if not moved:
        return labels
    ids = resampled(labels.ids[..., None], layer, scene)[..., 0]
    if labels.ids.any() and not ids.any():
        raise UserError(f"No label in {file} lies on the cube. {both_grids(layer, scene)}")
    return replace(labels, ids=ids, notes=(*labels.notes, f"Resampled {file.path.name} onto the cube's grid."))
