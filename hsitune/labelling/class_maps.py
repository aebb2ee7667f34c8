"""Reading back the maps that `predict` writes, or any other raster of class ids."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hsitune.data.formats.detect import File, locate, reading
from hsitune.data.label_files.reading import read_labels
from hsitune.data.label_files.unlabelled import FILLS, Convention
from hsitune.data.labels import Labels, class_sizes, to_raster
from hsitune.data.readers import open_layer
from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UserError
from hsitune.mapping.files import ENVI_MARK, GEOTIFF


@dataclass(frozen=True, eq=False)
class ClassMap:
    name: str  # empty unless it is one of several
    scene: Scene  # for its grid
    labels: Labels

    @cached_property
    def sizes(self) -> dict[int, int]:
        return class_sizes(self.labels.ids)


def read_maps(name: str, nodata: int | None = None) -> list[ClassMap]:
    """One map, or those of a folder or a pattern."""
    file = locate(name)
    if file.path.is_file():
        return [_read("", file, nodata)]
    paths = [path for path in file.members if path.suffix.lower() in (*GEOTIFF, ".hdr", ".npy", ".png")]
    if not paths or len({path.stem for path in paths}) < len(paths):
        raise UserError(f"{name} must hold one map of each scene. Give a pattern, such as 'maps/*.tif'.")
    return [_read(path.stem, locate(path), nodata) for path in paths]


def pooled_sizes(maps: list[ClassMap]) -> dict[int, int]:
    """Each class's pixels, in order of id."""
    if not (ids := sorted({id_ for each in maps for id_ in each.sizes})):
        raise UserError("The map has no classified pixel. Check --nodata.")
    return {id_: sum(each.sizes.get(id_, 0) for each in maps) for id_ in ids}


def pooled_names(maps: list[ClassMap]) -> dict[int, str]:
    return {id_: name for each in maps for id_, name in each.labels.names.items()}


def _read(name: str, file: File, nodata: int | None) -> ClassMap:
    with reading(file.path):
        if file.path.suffix.lower() == ".png" and (picture := _picture(name, file)):
            return picture
        scene = open_layer(file, "map", Scene(np.empty((0, 0, 1))))
        if scene.bands > 1:
            raise UserError(f"{file} has {scene.bands} bands, so it is no map of class ids. Give the one from predict.")
        blank, notes = _blank(file, scene) if nodata is None else ([nodata], [])
        labels = read_labels(str(file), scene, one_class=True, convention=Convention(unlabelled=blank))
    # A table of names needs one in every row, so `predict` makes some up.
    names = {id_: text for id_, text in labels.names.items() if not re.fullmatch(rf"Class {id_}", text)}
    return ClassMap(name, scene, replace(labels, names=names, notes=(*labels.notes, *notes)))


def _blank(file: File, scene: Scene) -> tuple[list[int], list[str]]:
    """The value that means no class, and a note if it had to be guessed from what `predict` would write."""
    if scene.nodata is not None:
        return [0] * (scene.nodata == 0), []
    values = scene.cube[:, :]
    if values.min() < 0 or not (values == 0).any():
        return [], []
    blank = int(values.max()) if values.max() in FILLS and len(np.unique(values)) > 2 else 0
    return [blank], [f"Took {blank} in {file.path.name} for no-data. If it is a class, give another as --nodata."]


def _picture(name: str, file: File) -> ClassMap | None:
    """The ids behind the colours of a picture that `predict` drew."""
    from PIL import Image

    with Image.open(file.path) as picture:
        if ENVI_MARK not in picture.info:
            return None
        about, drawn = json.loads(picture.info[ENVI_MARK]), np.asarray(picture)
    (rows, columns), zoom, classes = about["size"], about["zoom"], about["classes"]
    colours = {tuple(colour) for _, _, colour in classes} - {(0, 0, 0)}
    if not zoom or len(colours) < len(classes):
        raise UserError(f"{file} is reduced, or a class in it has another's colour or black. Write the map as .tif.")
    drawn, ids = drawn[: rows * zoom : zoom, : columns * zoom : zoom], np.zeros((rows, columns), np.int32)
    for id_, _, colour in classes:
        ids[(drawn == colour).all(-1)] = to_raster(np.array(id_))
    grid = about["grid"] and Georeference(about["grid"]["crs"], tuple(about["grid"]["transform"]))
    names = {id_: text for id_, text, _ in classes if text}
    return ClassMap(name, Scene(ids[..., None], georeference=grid), Labels(ids, names))
