"""The labels of many images: a file for each, or one that they share. An image may have one class, or none."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np

from hsitune.data.formats import points, vectors
from hsitune.data.formats.detect import TABLES, VECTORS, File, locate, reading
from hsitune.data.formats.layer import Layer, NoLabels
from hsitune.data.formats.metadata import Legend
from hsitune.data.grid import needs_resampling, resampled, under
from hsitune.data.label_files.reading import raster_classes, raster_layer, raster_legend, read_labels
from hsitune.data.label_files.shapes import shape_labels_on
from hsitune.data.label_files.unlabelled import Convention
from hsitune.data.labels import Labels
from hsitune.data.scene import Scene
from hsitune.errors import UserError, suggestion

Placed = Iterable[tuple[int, Labels]]  # each with its image's number


@dataclass(frozen=True)
class LabelReader:
    convention: Convention
    class_field: str | None = None
    resample: bool = False
    encoding: str | None = None
    region: bool = False  # the files only mark some ground, so their shapes need no class

    def under(self, **changes: Any) -> Self:
        """With another convention."""
        return replace(self, convention=replace(self.convention, **changes))

    def read(self, names: Sequence[str | File | None], scenes: Sequence[Scene]) -> list[Labels | None]:
        """Each scene's. Polygons are numbered through all the files, and a note is on one of the scenes it is of."""
        users: dict[str | File, list[int]] = {}
        for number, name in enumerate(names):
            if name:
                users.setdefault(name, []).append(number)
        files = {locate(name): numbers for name, numbers in users.items()}
        together = files if self.region or scenes[0].name else {}  # a single cube is held to stricter rules
        shapes = {file: own for file, own in together.items() if self._holds_shapes(file, scenes[own[0]])}
        rasters = {file: own for file, own in together.items() if file.format not in (*VECTORS, "ENVI ROI")}
        found = dict(chain(self._shapes(shapes, scenes), self._rasters(rasters, scenes)))
        options: dict[str, Any] = {key: value for key, value in vars(self).items() if key != "region"}
        for file in files.keys() - shapes.keys() - rasters.keys():
            found |= {k: read_labels(file, scenes[k], one_class=True, **options) for k in files[file]}
        return [found.get(number) for number in range(len(scenes))]

    def _holds_shapes(self, file: File, scene: Scene) -> bool:
        with reading(file.path):
            grid = points.read_grid(file, self.encoding, scene.size) if file.format in TABLES else None
        return file.format in VECTORS and grid is None

    def _shapes(self, files: dict[File, list[int]], scenes: Sequence[Scene]) -> Placed:
        layers: dict[File, Layer] = {}
        for file, own in files.items():
            with suppress(NoLabels) if len(files) > 1 else nullcontext():
                layer = vectors.read_layer(file, self.encoding, located=bool(scenes[own[0]].georeference))
                marked = replace(layer, fields=layer.fields | {"region": [1] * len(layer.shapes)}, class_field="region")
                layers[file] = marked if self.region else layer
        work = [(file, *part) for file, layer in layers.items() for part in _by_image(file, layer, files[file], scenes)]
        field = self.class_field or (_class_field(layers.values()) if len(work) > 1 else None)
        placed: dict[int, Labels] = {}
        last, astray = 0, []
        for file, layer, own in work:
            try:
                with reading(file.path):
                    parts = shape_labels_on(file, layer, [scenes[k] for k in own], field, self.convention)
            except NoLabels as error:
                astray.append(str(error))
                continue
            said = (note if file.path.name in note else f"{file.path.name}: {note}" for note in parts[0].notes)
            parts[0], last = replace(parts[0], notes=tuple(said)), numbered_on(parts, last)
            placed |= zip(own, parts, strict=True)
        if astray and not placed:
            raise NoLabels(astray[0])
        if astray:
            placed[min(placed)] = replace(first := placed[min(placed)], notes=(*first.notes, *astray))
        return placed.items()

    def _rasters(self, files: dict[File, list[int]], scenes: Sequence[Scene]) -> Placed:
        """Rasters of one kind are judged as one, since a tile alone may not show which of its ids mean no label."""
        kinds: dict[str, list[tuple[File, Scene]]] = {}
        legends: dict[str, tuple[Legend, tuple[str, ...]]] = {}
        for file, own in files.items():
            with reading(file.path):
                legend = raster_legend(file, self.encoding, layer := raster_layer(file, scenes[own[0]]))
                shown = layer.shown(slice(None), slice(None)) & np.ones(layer.size, bool)
                layer = replace(layer, cube=layer.cube[:, :], mask=shown[..., None])  # which closes the file
            kind = repr((layer.bands, layer.cube.dtype.kind, layer.nodata, legend[0]))
            kinds.setdefault(kind, []).append((file, layer))
            legends.setdefault(kind, legend)
        for kind, members in kinds.items():
            first, layers = members[0][0], [layer for _, layer in members]
            name = first.path.name + f" and {len(members) - 1:,} more" * (len(members) > 1)
            whole, cut = _stitched(layers)
            with reading(first.path):
                labels = raster_classes(name, whole, legends[kind], self.convention)
            notes = labels.notes
            for (file, layer), ids in zip(members, cut(labels.ids), strict=True):
                placed = [self._on_grid(file, replace(layer, cube=ids[..., None]), scenes[k]) for k in files[file]]
                if ids.any() and not any(part.any() for part in placed):
                    raise UserError(f"No label in {file} lies on its cube. Check that they show one place.")
                for number, part in zip(files[file], placed, strict=True):
                    yield number, replace(labels, ids=part, notes=notes)
                    notes = ()

    def _on_grid(self, file: File, layer: Scene, scene: Scene) -> np.ndarray:
        if not needs_resampling(layer, scene, f"label raster {file}", self.resample):
            return layer.cube[:, :][..., 0]
        layer = under(layer, scene)
        return resampled(layer.cube[:, :], layer, scene)[..., 0]


def numbered_on(parts: Sequence[Labels], last: int) -> int:
    """In place, have their polygons' numbers follow `last`. Return the last of them."""
    numbers = [part.polygons for part in parts if part.polygons is not None]
    for polygons in numbers if last else ():
        polygons[polygons > 0] += last
    return max([last, *(int(polygons.max()) for polygons in numbers)])


def _by_image(file: File, layer: Layer, users: list[int], scenes: Sequence[Scene]) -> list[tuple[Layer, list[int]]]:
    """Rows and columns do not say which image they are of, so a field `image` may. Each part has its scenes."""
    if "image" not in layer.fields or len(users) == 1 or (layer.frame != "pixels" and scenes[users[0]].georeference):
        return [(layer, users)]
    numbers = {scenes[k].name.lstrip("0"): k for k in users}  # a table's 01 is read as 1
    rows: dict[int, list[int]] = {}
    for row, name in enumerate(map(str, layer.fields["image"])):
        if (k := numbers.get(name.lstrip("0"), numbers.get(Path(name).stem.lstrip("0")))) is None:
            hint = suggestion(name, [scenes[k].name for k in users[:50]])
            raise UserError(f"The field image of {file} has {name}, which is not among the scenes. {hint}")
        rows.setdefault(k, []).append(row)
    return [(layer.only(own), [k]) for k, own in sorted(rows.items())]


def _class_field(layers: Iterable[Layer]) -> str | None:
    """Among a few shapes any field may look like the class, so the largest file decides for all."""
    largest = max(layers, key=lambda layer: len(layer.shapes))
    return largest.class_fields[0] if len(largest.class_fields) == 1 and not largest.class_field else None


def _stitched(layers: Sequence[Scene]) -> tuple[Scene, Callable[[np.ndarray], list[np.ndarray]]]:
    """The rasters in strips of one width, each below the last; and the way back."""
    width = int(np.median([layer.size[1] for layer in layers]))
    counts = [-(-layer.size[1] // width) for layer in layers]

    def joined(arrays: Iterator[np.ndarray]) -> np.ndarray:
        padded = (np.pad(array, ((0, 0), (0, -array.shape[1] % width), (0, 0)), "edge") for array in arrays)
        return np.concatenate([strip for array in padded for strip in np.hsplit(array, array.shape[1] // width)])

    def cut(ids: np.ndarray) -> list[np.ndarray]:
        parts = np.split(ids, np.cumsum([layer.size[0] * count for layer, count in zip(layers, counts, strict=True)]))
        return [
            np.hstack(np.split(part, count))[:, : layer.size[1]]
            for layer, part, count in zip(layers, parts, counts, strict=False)
        ]

    mask = joined(layer.mask[:, :] for layer in layers if layer.mask is not None)
    return replace(layers[0], cube=joined(layer.cube[:, :] for layer in layers), mask=mask), cut
