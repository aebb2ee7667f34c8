"""The labels that a map is checked against, in the map's own ids."""

import re
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_erosion

from hsitune.data.classes import class_ids, means_no_class, number_names
from hsitune.data.formats import points, vectors
from hsitune.data.formats.detect import TABLES, VECTORS, File, locate, reading
from hsitune.data.formats.layer import Layer
from hsitune.data.label_files.reading import read_labels
from hsitune.data.label_files.shapes import shape_labels
from hsitune.data.label_files.unlabelled import Convention
from hsitune.data.labels import Labels, from_raster
from hsitune.data.splits.split import scattered
from hsitune.errors import UserError
from hsitune.labelling.class_maps import ClassMap, pooled_names, pooled_sizes
from hsitune.labelling.sheets import CLASS, is_own

CLUMPED = 0.1  # of the checked pixels that chance would leave with an unchecked neighbour
_TYPED_ID = re.compile(r"(?:class )?(\d{1,9})(?:\.0)?", re.I)  # in a column that also has names


@dataclass(frozen=True, eq=False)
class Reference:
    mapped: np.ndarray  # the class id of each checked pixel on the map
    truth: np.ndarray  # and in the reference
    names: dict[int, str]
    random: bool  # unless it plainly is not
    notes: list[str]


def read_reference(
    name: str,
    maps: list[ClassMap],
    class_field: str | None = None,
    unlabelled: list[int] | None = None,
    encoding: str | None = None,
    resample: bool = False,
) -> Reference:
    file, sizes, names = locate(name), pooled_sizes(maps), pooled_names(maps)
    convention, first = Convention(unlabelled=unlabelled, learned=list(sizes)), maps[0].scene
    with reading(file.path):
        gridded = file.format in TABLES and points.read_grid(file, encoding, first.size) is not None
        if file.format in VECTORS and not gridded:
            layer = vectors.read_layer(file, encoding, located=bool(first.georeference))
            parts = [(each, _shapes(file, own, each, class_field, convention)) for each, own in _shared(layer, maps)]
        elif len(maps) == 1:
            raster = read_labels(
                name, first, resample=resample, one_class=True, convention=convention, encoding=encoding
            )
            parts = [(maps[0], raster)]
        else:
            raise UserError(f"A raster such as {file} covers one map. For several, give the points from sample.")

    mapped, truth, notes, random = [], [], [], True
    for each, labels in parts:
        ids, names = _in_map_ids(labels, names, list(sizes))
        checked = np.isin(from_raster(labels.ids), list(ids)) & (labels.ids != 0)
        if lost := np.count_nonzero(checked & (each.labels.ids == 0)):
            notes.append(f"{lost:,} reference pixels lie where the map has no class, and are left out.")
        checked &= each.labels.ids != 0
        mapped.append(from_raster(each.labels.ids[checked]))
        truth.append(np.array(list(ids.values()), int)[np.searchsorted(list(ids), from_raster(labels.ids[checked]))])
        random &= _looks_random(labels, checked, mapped[-1], each)
        notes += labels.notes
    if not any(map(len, mapped)):
        raise UserError(f"No label in {file} lies on a classified pixel of the map. Check that they show one place.")
    if not np.isin(np.concatenate(truth), list(sizes)).any():
        known = ", ".join(f"{id_} {names.get(id_, '')}".strip() for id_ in sizes)
        raise UserError(f"None of the classes in {file} is the map's. Use its ids or names: {known}.")
    return Reference(np.concatenate(mapped), np.concatenate(truth), names, random, list(dict.fromkeys(notes)))


def _shared(layer: Layer, maps: list[ClassMap]) -> list[tuple[ClassMap, Layer]]:
    """Each map with the shapes that are its own, if any of them has been filled in."""
    if len(maps) == 1:
        return [(maps[0], layer)]
    if "image" not in layer.fields:
        raise UserError("For several maps, the reference needs a column `image` with each point's map, as from sample.")
    images = np.array([str(name).lstrip("0") for name in layer.fields["image"]])  # a table's 01 is read as 1
    parts = [(each, layer.only(np.flatnonzero(images == each.name.lstrip("0")).tolist())) for each in maps]
    return [(each, own) for each, own in parts if _answers(own)] or [(maps[0], layer)]


def _answers(layer: Layer) -> list[str]:
    """The columns of a sample that a person has filled in."""
    return [name for name in layer.fields if layer.distinct(name) and not is_own(name)]


def _shapes(file: File, layer: Layer, map_: ClassMap, class_field: str | None, convention: Convention) -> Labels:
    ours = {name.lower(): name for name in layer.fields}
    if "suggested" in ours and layer.distinct(ours["suggested"]):
        raise UserError(f"The points in {file} were picked for being doubtful. Draw a random set with hsitune sample.")
    if "mapped" in ours:
        if class_field and is_own(class_field):
            raise UserError(f"The column {class_field} is the sample's own, and no reference. Fill in `{CLASS}`.")
        if not (answers := _answers(layer)):
            raise UserError(f"No point in {file} has a class yet. Fill in the column `{CLASS}`, and save the file.")
        _check_origin(file, layer, ours["mapped"], map_)
        layer = replace(layer, fields={name: layer.fields[name] for name in answers})
        class_field = class_field or (CLASS if CLASS in answers else None)
    return shape_labels(file, layer, map_.scene, class_field, convention)


def _check_origin(file: File, layer: Layer, column: str, map_: ClassMap) -> None:
    """Points that were drawn by another map's classes would get the wrong weights."""
    if not layer.holds(column, int) or not layer.distinct(column):
        return
    drawn = shape_labels(file, layer, map_.scene, column, Convention(unlabelled=())).ids
    if other := np.count_nonzero((drawn != 0) & (drawn != map_.labels.ids)):
        raise UserError(
            f"At {other:,} of the points in {file}, the map does not hold the class in the column `{column}`. A sample "
            "holds only for the map that it was drawn from: give that map, or put back any points that were moved."
        )


def _in_map_ids(labels: Labels, names: dict[int, str], classes: list[int]) -> tuple[dict[int, int], dict[int, str]]:
    """The map's id for each of the reference's, in order, and the names. A class that the map lacks gets a new id."""
    ids = {id_: id_ for id_ in class_ids(labels)}
    if not labels.by_name:  # its own ids stand, unless it gives the map's names other ones
        named = {id_: labels.names[id_] for id_ in ids if id_ in labels.names}
        numbers, every = number_names(named.values(), names, max(*classes, *ids))
        if all(id_ == new or new not in names for id_, new in zip(named, numbers, strict=True)):
            return ids, named | names
        return ids | dict(zip(named, numbers, strict=True)), every
    typed = {id_: _TYPED_ID.fullmatch(labels.names[id_]) for id_ in ids}
    ids = {id_: int(match[1]) for id_, match in typed.items() if match and (int(match[1]) or 0 in classes)}
    texts = {id_: labels.names[id_] for id_, match in typed.items() if not match}
    numbers, every = number_names(texts.values(), names, max([*classes, *ids.values()]))
    ids |= {
        id_: new for id_, new in zip(texts, numbers, strict=True) if new in classes or not means_no_class(every[new])
    }
    return dict(sorted(ids.items())), every


def _looks_random(labels: Labels, checked: np.ndarray, mapped: np.ndarray, map_: ClassMap) -> bool:
    """Not so polygons, or a raster whose labelled pixels lie in patches."""
    if not len(mapped):
        return True
    if labels.polygons is not None:
        return scattered(labels.polygons[checked])
    ids, counts = np.unique(mapped, return_counts=True)
    by_chance = np.average((counts / [map_.sizes[id_] for id_ in ids.tolist()]) ** 4, weights=counts)
    surrounded = np.count_nonzero(binary_erosion(checked)) / len(mapped)
    return bool(surrounded - by_chance <= CLUMPED * (1 - by_chance))
