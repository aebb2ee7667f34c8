"""A whole scene's map, and the area that each class covers."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from hsitune.data.colours import class_colours
from hsitune.data.scene import Scene
from hsitune.errors import UserError, printable
from hsitune.mapping.areas import pixel_hectares
from hsitune.mapping.files import Legend, check_legend, probability_file, staged, write_map
from hsitune.mapping.tiles import Classify, classified
from hsitune.pipeline.model import Model


class ClassArea(BaseModel):
    id: int
    name: str
    pixels: int
    hectares: float | None  # if the cube has a coordinate system


class MapSummary(BaseModel):
    map: str
    probabilities: str | None
    rows: int
    columns: int
    classes: list[ClassArea]
    unclassified: int  # pixels under the confidence asked for
    nodata: int
    nodata_value: int  # what the map holds for both


def map_scene(
    model: Model,
    scene: Scene,
    output: Path,
    probabilities: Path | None = None,
    min_confidence: float = 0.0,
    classify: Classify | None = None,
) -> MapSummary:
    """Write the map, and the probabilities if they are asked for; or, if anything fails, neither."""
    names = {id_: printable(model.names[id_]) for id_ in model.classes if id_ in model.names}
    legend = Legend(class_colours(model.classes, model.colours), names)
    check_legend(output, legend)
    ids = np.full(scene.size, legend.nodata, legend.dtype)
    counts, valid = np.zeros(len(model.classes), np.int64), 0
    with ExitStack() as stack:
        map_path, write_probabilities = stack.enter_context(staged(output)), None
        if probabilities:
            path = stack.enter_context(staged(probabilities))
            write_probabilities = stack.enter_context(probability_file(path, scene.size, legend, scene.georeference))
        for tile, found in classified(model, scene, classify=classify):
            sure = found.max(1) >= min_confidence
            ids[tile.rows, tile.columns][tile.wanted] = np.where(sure, model.ids(found), legend.nodata)
            counts += np.bincount(found.argmax(1)[sure], minlength=len(counts))
            valid += len(found)
            if write_probabilities:
                window = np.full((*tile.wanted.shape, len(counts)), np.nan, np.float32)
                window[tile.wanted] = found
                write_probabilities(tile.rows, tile.columns, window)
        if not valid:
            raise UserError("Every pixel of the scene is no-data. Check --nodata, and that the LiDAR covers the cube.")
        write_map(map_path, ids, legend, scene.georeference)

    each = pixel_hectares(scene)
    return MapSummary(
        map=str(output),
        probabilities=str(probabilities) if probabilities else None,
        rows=scene.size[0],
        columns=scene.size[1],
        classes=[
            ClassArea(id=id_, name=names.get(id_, ""), pixels=pixels, hectares=each and each * pixels)
            for id_, pixels in zip(model.classes, counts.tolist(), strict=True)
        ],
        unclassified=valid - int(counts.sum()),
        nodata=ids.size - valid,
        nodata_value=legend.nodata,
    )
