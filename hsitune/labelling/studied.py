"""What a study was given, as its files stand now."""

from contextlib import suppress
from typing import Any

import numpy as np

from hsitune.data.collection.members import path_of
from hsitune.data.footprint import parts_of
from hsitune.data.scene import Scene
from hsitune.data.source import Source, images_of, load_sources, load_with_masks
from hsitune.errors import UserError
from hsitune.spec.document import read_document
from hsitune.spec.load import validate


def labelled_in(stored: dict[str, Any], source: Source, scene: Scene) -> np.ndarray:
    """Which pixels of the source's scene that spec has labels for, in any set. No pixel, if its files have gone."""
    labelled = np.zeros(scene.size, bool)
    with suppress(UserError):
        spec = validate(read_document(stored))
        sources = [data.source for data in spec.data]
        ours, theirs = ([path_of(image.cube).resolve() for image in images_of(*own)] for own in ([source], sources))
        if set(ours).isdisjoint(theirs):
            return labelled
        if spec.split.protocol == "masks":
            studied, *sets = load_with_masks(sources, spec.split.given("train"), spec.split.given("test"))
        else:
            sets = [labels] if (labels := (studied := load_sources(sources)).labels) else []
        known = dict(zip(theirs, parts_of(studied), strict=True))
        for path, part in zip(ours, parts_of(scene), strict=True):
            window = labelled[part.rows, part.columns]
            for ids in (each.ids[known[path].rows, known[path].columns] for each in sets if path in known):
                window |= ids != 0 if ids.shape == window.shape else False
    return labelled
