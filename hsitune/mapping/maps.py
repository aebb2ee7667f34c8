"""Each image's map, and the area that each class covers."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from typing import Self

import numpy as np
from pydantic import BaseModel

from hsitune.data.admission import Admission, mean_share
from hsitune.data.colours import class_colours
from hsitune.data.pixel_size import pixel_hectares
from hsitune.errors import UserError, printable
from hsitune.mapping.files import Legend, Outputs, check_legend, float_file, staged, write_map
from hsitune.mapping.tiles import Classify, classified_images
from hsitune.pipeline.model import Model, Tile

CONFIDENCE_BANDS = ("confidence", "unfamiliar")


class ClassArea(BaseModel):
    id: int
    name: str
    pixels: int
    hectares: float | None  # if the cube has a coordinate system


class Mapped(BaseModel):
    model: str
    map: str
    probabilities: str | None
    confidence: str | None
    classes: list[ClassArea]
    unclassified: int  # pixels under the confidence asked for
    nodata: int
    nodata_value: int  # what the map holds for both
    unfamiliar: float | None  # a share of the pixels that hold data

    @property
    def valid(self) -> int:
        return sum(row.pixels for row in self.classes) + self.unclassified


class MapSummary(Mapped):
    name: str  # of one image among several
    rows: int
    columns: int


class FolderSummary(Mapped):
    images: list[MapSummary]

    @classmethod
    def of(cls, images: list[MapSummary], folders: Outputs) -> Self:
        classes = []
        for rows in zip(*(image.classes for image in images), strict=True):
            areas = [row.hectares for row in rows]
            hectares = None if None in areas else sum(filter(None, areas))
            classes.append(rows[0].model_copy(update={"pixels": sum(row.pixels for row in rows), "hectares": hectares}))
        return cls(
            model=images[0].model,
            **folders.names,
            classes=classes,
            unclassified=sum(image.unclassified for image in images),
            nodata=sum(image.nodata for image in images),
            nodata_value=images[0].nodata_value,
            unfamiliar=mean_share([image.unfamiliar for image in images], [image.valid for image in images]),
            images=images,
        )


def map_images(
    model: Model,
    images: Sequence[Admission],
    outputs: Sequence[Outputs],
    min_confidence: float = 0.0,
    classify: Classify | None = None,
) -> list[MapSummary]:
    model = replace(model, ids_only=not min_confidence and all(len(files.paths) == 1 for files in outputs))
    with closing(classified_images(model, [image.scene for image in images], classify)) as tiles:
        return [
            _write(model, image, islice(tiles, len(model.windows(image.scene))), files, min_confidence)
            for image, files in zip(images, outputs, strict=True)
        ]


def _write(
    model: Model,
    admission: Admission,
    tiles: Iterable[tuple[Tile, np.ndarray]],
    outputs: Outputs,
    min_confidence: float,
) -> MapSummary:
    """The map, and the rasters that are asked for beside it; or, if anything fails, none of them."""
    scene = admission.scene
    names = {id_: printable(model.names[id_]) for id_ in model.classes if id_ in model.names}
    legend = Legend(class_colours(model.classes, model.colours), names)
    check_legend(outputs.map, legend)
    ids = np.full(scene.size, legend.nodata, legend.dtype)
    counts, valid, strange = np.zeros(len(model.classes), np.int64), 0, 0
    with ExitStack() as stack:
        places = {path: stack.enter_context(staged(path)) for path in outputs.paths}
        write_probabilities, write_confidence = (
            path and stack.enter_context(float_file(places[path], scene.size, bands, scene.georeference))
            for path, bands in (
                (outputs.probabilities, [legend.label(id_) for id_ in model.classes]),
                (outputs.confidence, CONFIDENCE_BANDS),
            )
        )
        for tile, found in tiles:
            sure = found.max(1) >= min_confidence
            ids[tile.rows, tile.columns][tile.wanted] = np.where(sure, model.ids(found), legend.nodata)
            counts += np.bincount(found.argmax(1)[sure], minlength=len(counts))
            valid += len(found)
            if write_probabilities:
                write_probabilities(tile.rows, tile.columns, _laid_out(tile, found))
            if write_confidence:
                unfamiliar = np.heaviside(model.unfamiliarity(tile) - 1, 0)
                strange += int(np.nansum(unfamiliar))
                write_confidence(tile.rows, tile.columns, _laid_out(tile, np.column_stack([found.max(1), unfamiliar])))
        if not valid and not scene.name:  # a corner tile of a flight may well be empty
            raise UserError("Every pixel of the scene is no-data. Check --nodata, and that the LiDAR covers the cube.")
        write_map(places[outputs.map], ids, legend, scene.georeference)

    each = pixel_hectares(scene)
    return MapSummary(
        model=model.origin,
        **outputs.names,
        name=scene.name,
        rows=scene.size[0],
        columns=scene.size[1],
        classes=[
            ClassArea(id=id_, name=names.get(id_, ""), pixels=pixels, hectares=each and each * pixels)
            for id_, pixels in zip(model.classes, counts.tolist(), strict=True)
        ],
        unclassified=valid - int(counts.sum()),
        nodata=ids.size - valid,
        nodata_value=legend.nodata,
        unfamiliar=strange / valid if outputs.confidence and model.appearance and valid else admission.unfamiliar,
    )


def _laid_out(tile: Tile, values: np.ndarray) -> np.ndarray:
    window = np.full((*tile.wanted.shape, values.shape[1]), np.nan, np.float32)
    window[tile.wanted] = values
    return window
