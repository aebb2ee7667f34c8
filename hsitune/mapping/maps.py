"""A whole scene's map, and the area that each class covers."""

from contextlib import ExitStack

import numpy as np
from pydantic import BaseModel

from hsitune.data.admission import Admission
from hsitune.data.colours import class_colours
from hsitune.errors import UserError, printable
from hsitune.mapping.areas import pixel_hectares
from hsitune.mapping.files import Legend, Outputs, check_legend, float_file, staged, write_map
from hsitune.mapping.tiles import Classify, classified
from hsitune.pipeline.model import Model, Tile

CONFIDENCE_BANDS = ("confidence", "unfamiliar")


class ClassArea(BaseModel):
    id: int
    name: str
    pixels: int
    hectares: float | None  # if the cube has a coordinate system


class MapSummary(BaseModel):
    model: str
    map: str
    probabilities: str | None
    confidence: str | None
    rows: int
    columns: int
    classes: list[ClassArea]
    unclassified: int  # pixels under the confidence asked for
    nodata: int
    nodata_value: int  # what the map holds for both
    unfamiliar: float | None  # a share of the pixels that hold data


def map_scene(
    model: Model,
    admission: Admission,
    outputs: Outputs,
    min_confidence: float = 0.0,
    classify: Classify | None = None,
) -> MapSummary:
    """Write the map, and the rasters that are asked for beside it; or, if anything fails, none of them."""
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
        for tile, found in classified(model, scene, classify=classify):
            sure = found.max(1) >= min_confidence
            ids[tile.rows, tile.columns][tile.wanted] = np.where(sure, model.ids(found), legend.nodata)
            counts += np.bincount(found.argmax(1)[sure], minlength=len(counts))
            valid += len(found)
            if write_probabilities:
                write_probabilities(tile.rows, tile.columns, _laid_out(tile, found))
            if write_confidence:
                unfamiliar = np.heaviside(model.unfamiliarity(tile) - 1, 0)
                strange += np.count_nonzero(unfamiliar == 1)
                write_confidence(tile.rows, tile.columns, _laid_out(tile, np.column_stack([found.max(1), unfamiliar])))
        if not valid:
            raise UserError("Every pixel of the scene is no-data. Check --nodata, and that the LiDAR covers the cube.")
        write_map(places[outputs.map], ids, legend, scene.georeference)

    each = pixel_hectares(scene)
    return MapSummary(
        model=model.origin,
        map=str(outputs.map),
        probabilities=outputs.probabilities and str(outputs.probabilities),
        confidence=outputs.confidence and str(outputs.confidence),
        rows=scene.size[0],
        columns=scene.size[1],
        classes=[
            ClassArea(id=id_, name=names.get(id_, ""), pixels=pixels, hectares=each and each * pixels)
            for id_, pixels in zip(model.classes, counts.tolist(), strict=True)
        ],
        unclassified=valid - int(counts.sum()),
        nodata=ids.size - valid,
        nodata_value=legend.nodata,
        unfamiliar=strange / valid if outputs.confidence and model.appearance else admission.unfamiliar,
    )


def _laid_out(tile: Tile, values: np.ndarray) -> np.ndarray:
    window = np.full((*tile.wanted.shape, values.shape[1]), np.nan, np.float32)
    window[tile.wanted] = values
    return window
