"""Reading labels from files of any format."""

from dataclasses import replace
from pathlib import Path

from hsitune.data.classes import check_several, class_ids
from hsitune.data.formats import envi, gdal, roi, vectors
from hsitune.data.formats.detect import VECTORS, File, locate, reading
from hsitune.data.formats.metadata import Legend
from hsitune.data.grid import needs_resampling, resampled
from hsitune.data.label_values import to_ids
from hsitune.data.labels import Labels
from hsitune.data.readers import both_grids, open_layer
from hsitune.data.scene import Scene
from hsitune.errors import UserError


def read_labels(
    path: str | Path,
    scene: Scene,
    *,
    class_field: str | None = None,
    resample: bool = False,
    one_class: bool = False,
    named: bool = False,
) -> Labels:
    """Labels on the scene's grid.

    `one_class` lets a mask, or one scene of several, hold a single class. `named` says that the user has named the
    classes, so a raster with many values is not taken for heights.
    """
    file = locate(path)
    with reading(file.path):
        if file.format in VECTORS:
            labels = vectors.read(file, scene, class_field)
        elif file.format == "ENVI ROI":
            labels = roi.read(file.path, scene.size)
        else:
            labels = _raster_labels(file, scene, resample, named)
    if not (one_class and labels.ids.any()):
        check_several(labels, str(file))
    return labels


def find_class_field(path: str | Path) -> str | None:
    """The field that holds the class, if the file holds shapes and just one field is likely to."""
    file = locate(path)
    fields = vectors.read_layer(file).class_fields if file.format in VECTORS else []
    return fields[0] if len(fields) == 1 else None


def read_legend(file: File) -> Legend:
    if file.format != "raster":
        return Legend()
    pair = None if file.key else envi.find(file.path)
    return envi.legend(pair[0]) if pair else gdal.legend(file.path, file.key)


def _raster_labels(file: File, scene: Scene, resample: bool, named: bool) -> Labels:
    layer, legend = open_layer(file, "labels", scene), read_legend(file)
    moved = needs_resampling(layer, scene, f"label raster {file}", resample)
    labels = Labels(to_ids(file, layer, named or bool(legend.names)))
    if moved:
        ids = resampled(labels.ids[..., None], layer, scene)[..., 0]
        if labels.ids.any() and not ids.any():
            raise UserError(f"No label in {file} lies on the cube. {both_grids(layer, scene)}")
        labels = Labels(ids, notes=(f"Resampled {file.path.name} onto the cube's grid.",))
    present = class_ids(labels)
    names = {number: legend.names[number] for number in present if legend.names.get(number)}
    return replace(labels, names=names, colours={n: legend.colours[n] for n in present if n in legend.colours})
