"""Rasters of which pixel is in which set."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hsitune.data.collection.boxes import as_window
from hsitune.data.grid import lattices, moved
from hsitune.data.scene import Scene
from hsitune.data.splits.split import FIRST_FOLD, TEST, TRAIN, VALIDATION, Split

MOST_PIXELS = 100_000_000  # of one raster around several images
UNSCORED = 255


def set_rasters(scene: Scene, split: Split, path: Path) -> tuple[dict[Path, Scene], dict[int, str]]:
    """What to write where, and what its values mean. Images that share no grid get a file each, in a folder."""
    values, meanings = np.zeros((*scene.size, 1), np.uint8), {}
    if split.nested:
        values[split.train.rows, split.train.columns] = UNSCORED
    for pixels, role in split.roles():
        number = role - FIRST_FOLD + 1 if split.nested else role
        values[pixels.rows, pixels.columns] = number
        meanings[number] = {TRAIN: "training", VALIDATION: "validation", TEST: "test"}.get(role, f"fold {number}")
    meanings = dict(sorted(meanings.items())) | ({UNSCORED: "training only"} if values.max() == UNSCORED else {})
    parts = [
        Scene(values[part.rows, part.columns], nodata=0, georeference=part.georeference, name=part.name)
        for part in scene.images
    ] or [Scene(values, nodata=0, georeference=scene.georeference, name=scene.name or "sets")]
    (members, boxes), *others = lattices(parts)
    corner = boxes[:, 0].min(0)
    if others or not path.suffix or (len(parts) > 1 and (boxes[:, 1].max(0) - corner).prod() > MOST_PIXELS):
        return {path.with_suffix("") / f"{part.name}.tif": part for part in parts}, meanings
    whole = np.zeros((*(boxes[:, 1].max(0) - corner), 1), np.uint8)
    for member, box in zip(members, boxes - corner, strict=True):
        np.copyto(whole[as_window(box)], own := parts[member].cube[:, :], where=own > 0)
    grid = parts[0].georeference
    return {path: replace(parts[0], cube=whole, georeference=grid and moved(grid, *corner))}, meanings
