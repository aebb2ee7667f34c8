"""From polygons and points with a class to a label for each pixel."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hsitune.data import limits
from hsitune.data.classes import merge_notes, number_names
from hsitune.data.formats import gdal
from hsitune.data.formats.detect import File
from hsitune.data.formats.layer import Layer, NoLabels
from hsitune.data.formats.metadata import Legend
from hsitune.data.grid import covering, crs_key, to_grid
from hsitune.data.label_files.placing import in_pixels
from hsitune.data.label_files.unlabelled import Convention, unlabelled_ids
from hsitune.data.labels import Labels, to_raster
from hsitune.data.scene import Scene
from hsitune.errors import UserError, suggestion


def shape_labels(file: File, layer: Layer, scene: Scene, class_field: str | None, convention: Convention) -> Labels:
    """A pixel takes the class of the polygon that holds its centre, or of the point that it holds."""
    return shape_labels_on(file, layer, [scene], class_field, convention)[0]


def shape_labels_on(
    file: File, layer: Layer, scenes: Sequence[Scene], class_field: str | None, convention: Convention
) -> list[Labels]:
    """On each of several scenes. A shape has one number in all, and the first has the notes."""
    import shapely

    field, notes = _class_field(file, layer, class_field), list(layer.notes)
    if not (class_field or layer.class_field):
        notes.append(f"Took the classes from the field {field} of {file.path.name}.")
    classes, names, by_name = _classes(file, layer, field)
    if blank := np.count_nonzero(
        ((classes < 0) & (not layer.stacked)) | (shapely.get_num_coordinates(layer.shapes) == 0)
    ):
        notes.append(f"{blank:,} feature(s) have no {field} or no geometry, and are left out.")
    if by_name:
        notes += merge_notes(str(value) for value in layer.fields[field] if value is not None)
    else:
        unlabelled, said = unlabelled_ids(file.path.name, classes, Legend(names), convention)
        classes, notes = np.where(np.isin(classes, unlabelled), -1, classes), notes + said
        names = {number: name for number, name in names.items() if number in classes}
    burnt: dict[int, list[np.ndarray]] = {}
    with gdal.environment():
        for group in _frames(scenes):
            frame = covering([scenes[k] for k in group])
            placed, said = in_pixels(file, layer, frame)
            # Each part of a multi-polygon is a field of its own on the ground.
            shapes, owners = shapely.get_parts(placed, return_index=True)
            drawn = ~shapely.is_empty(shapes) & ((classes[owners] >= 0) | layer.stacked)
            shapes, own = shapes[drawn], classes[owners][drawn]
            if not (own >= 0).any():
                raise NoLabels(f"No shape in {file} has a class in the field {field}. Check data.class_field.")
            bounds = shapely.bounds(shapes)
            burnt |= {k: _burnt_on(scenes[k], frame, shapes, bounds, own, layer.stacked) for k in group}
            notes += [note for note in said if note not in notes]
    used = np.zeros(len(shapes) + 1, bool)
    for polygons in (each for pair in burnt.values() for each in pair):
        used[polygons] = True
    if not used[1:].any():
        raise NoLabels(
            f"No shape in {file} covers a pixel's centre: they span {_span(shapely.total_bounds(shapes))}, and the "
            f"cube {_span((0, 0, *frame.size[::-1]))}. Check the CRS of both, and that they show one place."
        )
    if missed := np.count_nonzero(~used[1:]):
        notes.append(f"{missed:,} of {len(shapes):,} shapes add no pixel: outside the cube, too small or repeated.")
    lookup, torn = np.append(0, np.where(own < 0, 0, to_raster(own))).astype(np.int32), 0
    for polygons, beneath in burnt.values():
        torn += int((twofold := lookup[polygons] != lookup[beneath]).sum())
        polygons[twofold | (lookup[polygons] == 0)] = 0
    if torn:
        notes.append(f"{torn:,} pixels lie in shapes of two classes, and are left unlabelled.")
    colours = {number: layer.colours[name] for number, name in names.items() if name in layer.colours}
    marked = np.append(False, _suggested(layer)[owners][drawn])
    parts = [
        Labels(lookup[burnt[k][0]], names, colours, burnt[k][0], by_name, () if k else tuple(notes))
        for k in range(len(scenes))
    ]
    return [replace(part, suggested=marked[part.polygons]) for part in parts] if marked.any() else parts


def _suggested(layer: Layer) -> np.ndarray:
    """Which shapes bear the mark of `suggest`. In a file from `audit`, a column of that name holds classes."""
    fields = {name.lower(): values for name, values in layer.fields.items()}
    if "suggested" not in fields or any(name.startswith("probabilit") for name in fields):
        return np.zeros(len(layer.shapes), bool)
    marks = [str(value).lower() for value in fields["suggested"]]
    return np.isin(marks, ("1", "true")) & np.isin(marks, ("1", "true", "0", "false", "none")).all()


def _frames(scenes: Sequence[Scene]) -> list[list[int]]:
    """The scenes that share a CRS, or with no georeference a size."""
    frames: dict[object, list[int]] = {}
    for k, scene in enumerate(scenes):
        frames.setdefault(crs_key(scene.georeference.crs) if scene.georeference else scene.size, []).append(k)
    return list(frames.values())


def _burnt_on(
    scene: Scene, frame: Scene, shapes: np.ndarray, bounds: np.ndarray, classes: np.ndarray, stacked: bool
) -> list[np.ndarray]:
    """As `_burnt`, of shapes in the pixels of a frame that covers the scene."""
    import shapely

    if scene is frame or not (scene.georeference and frame.georeference):
        return _burnt(shapes, classes, scene.size, stacked)
    corners = to_grid(
        np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * scene.size[::-1], scene.georeference, frame.georeference
    )
    near = np.flatnonzero(((bounds[:, 2:] >= corners.min(0)) & (bounds[:, :2] <= corners.max(0))).all(1))
    there = shapely.transform(shapes[near], partial(to_grid, source=frame.georeference, target=scene.georeference))
    numbers = np.append(0, near + 1).astype(np.int32)
    return [numbers[polygons] for polygons in _burnt(there, classes[near], scene.size, stacked)]


def _burnt(shapes: np.ndarray, classes: np.ndarray, size: tuple[int, int], stacked: bool) -> list[np.ndarray]:
    """Each pixel's shape, from 1, drawn in both orders of class. The two differ exactly where classes overlap."""
    import shapely
    from rasterio.features import rasterize

    low, high = np.split(shapely.bounds(shapes), 2, axis=1)
    near = np.c_[high >= 0, low <= size[::-1]].min(1)
    order = np.arange(len(shapes)) if stacked else np.argsort(classes, kind="stable")
    # GDAL walks the whole of a line, however far it runs outside.
    far = near & (np.abs(np.c_[low, high]).max(1) > 1e6)
    shapes = shapes.copy()
    shapes[far] = shapely.intersection(shapely.make_valid(shapes[far]), shapely.box(-1, -1, size[1] + 1, size[0] + 1))
    burns = [(shapes[place], place + 1) for place in order if near[place] and not shapes[place].is_empty]
    burns = burns or [(shapely.Point(-1, -1), 1)]
    with warnings.catch_warnings(action="ignore"):  # of a ring with too few points, which the caller counts
        return [rasterize(burns[::way], size, dtype="int32") for way in (1, 1 if stacked else -1)]


def _span(bounds: Any) -> str:
    return f"columns {bounds[0]:,.0f} to {bounds[2]:,.0f} and rows {bounds[1]:,.0f} to {bounds[3]:,.0f}"


def _class_field(file: File, layer: Layer, wanted: str | None) -> str:
    if not layer.fields:
        raise UserError(f"{file} has places, but no attributes. Give each shape or point a class.")
    if wanted and wanted not in layer.fields and {"suggested", "class"} <= layer.fields.keys():
        return "class"  # of a file from `suggest` or `audit`, whatever the field of the labels that it adds to
    if wanted:
        fitting = [wanted] if wanted in layer.fields else [n for n in layer.fields if n.lower() == wanted.lower()]
        if not fitting:
            raise UserError(f"{file} has no field {wanted!r} (data.class_field). {suggestion(wanted, layer.fields)}")
    elif len(fitting := layer.class_fields) != 1:
        listing = ", ".join(f"{name} ({layer.distinct(name)} values)" for name in list(layer.fields)[:40])
        raise UserError(f"Say which field of {file} holds the class, with data.class_field (--class-field): {listing}.")
    return fitting[0]


def _classes(file: File, layer: Layer, field: str) -> tuple[np.ndarray, dict[int, str], bool]:
    """Each shape's class id or -1, the names, and whether the ids were made up from the names."""
    values = layer.fields[field]
    limits.check_classes(f"The field {field} of {file}", layer.distinct(field))
    if any(isinstance(value, str) for value in values):
        counts = Counter(str(value) for value in values if value is not None)
        texts = list(counts) if layer.ordered else sorted(counts, key=lambda text: (text.casefold(), text))
        table = dict(zip(texts, number_names(texts)[0], strict=True))
        names = {n: max((text for text in texts if table[text] == n), key=counts.__getitem__) for n in table.values()}
        return np.array([-1 if value is None else table[str(value)] for value in values]), names, True
    if odd := [value for value in values if isinstance(value, float) or abs(int(value or 0)) >= 2**31]:
        raise UserError(f"The field {field} of {file} holds {odd[0]}, which is no class id. Check data.class_field.")
    twin = layer.names_of(field)
    pairs = zip(values, layer.fields[twin], strict=True) if twin else ()
    names = {int(value): str(name) for value, name in pairs if value is not None and name}
    return np.array([-1 if value is None else max(int(value), -1) for value in values]), names, False
