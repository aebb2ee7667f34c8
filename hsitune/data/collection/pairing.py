"""Which file of a folder of labels or LiDAR belongs to which cube: by name, or by place."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from hsitune.data.collection.members import path_of, short_names
from hsitune.data.cubes import open_cube, open_raster
from hsitune.data.formats import vectors
from hsitune.data.formats.detect import VECTORS, locate, reading
from hsitune.data.grid import outline, reprojected
from hsitune.errors import UserError

CHECKED = 4  # pairs by name, whose places are compared

Words = tuple[str, ...]
Footprint = tuple[np.ndarray, str | None]  # points × (x, y), and their CRS


def paired(cubes: Sequence[str], files: Sequence[str]) -> list[str | None]:
    """Each cube's file, if it has one. Names decide unless they contradict the files' places."""
    footprint = cache(_footprint)
    names = [short_names([path_of(name) for name in side]) for side in (cubes, files)]
    named = [[files[place] for place in places] for places in _by_name(*names)]
    pairs = [(cube, own[0]) for cube, own in zip(cubes, named, strict=True) if own]
    checked = [(footprint(cube), footprint(file)) for cube, file in pairs[:: -(-len(pairs) // CHECKED) or 1]]
    misled = any(ours and theirs and _shares(_box(ours), _box(theirs, ours[1])[None]) < 0.5 for ours, theirs in checked)
    taken = set() if misled else {file for own in named for file in own}
    loose = [file for file in files if file not in taken and footprint(file)]

    @cache
    def boxes(crs: str | None) -> np.ndarray:
        return np.array([_box(place, crs) for file in loose if (place := footprint(file))])

    found: list[str | None] = []
    for cube, own in zip(cubes, named, strict=True):
        if loose and (misled or not own) and (place := footprint(cube)):
            shares = _shares(_box(place), boxes(place[1]))
            there = [loose[each] for each in np.flatnonzero(shares > max(0.5, shares.max() - 0.01))]
            own = [file for file in own if file in there] or there
        if len(own) > 1:
            raise UserError(
                f"Both {own[0]} and {own[1]} could belong to {cube}. Name each file like its cube, pick one kind with "
                "a pattern such as 'labels/*.tif', or join them in one file."
            )
        found.append(own[0] if own else None)
    return found


def _by_name(cubes: list[str], files: list[str]) -> list[list[int]]:
    """Words that all of one side have, and none of the other, do not count: `img_07` goes with `7_mask`."""
    ours, theirs = ([_words(name) for name in side] for side in (cubes, files))
    ours, theirs = _telling(ours, theirs), _telling(theirs, ours)
    places: dict[Words, list[int]] = {}
    for place, words in enumerate(theirs):
        places.setdefault(words, []).append(place)
    if not places.keys().isdisjoint(ours):
        return [places.get(words, []) for words in ours]
    # `plot1` may serve both `plot1_june` and `plot1_july`.
    ends = ([end for size in range(len(words), 0, -1) for end in (words[:size], words[-size:])] for words in ours)
    return [next((places[end] for end in own if end in places), []) for own in ends]


def _words(name: str) -> Words:
    found = re.findall(r"\d+|[^\W\d_]+", re.sub(r"~\d+$", "", name).casefold())
    return tuple(word.lstrip("0") or "0" for word in found)


def _telling(names: list[Words], others: list[Words]) -> list[Words]:
    idle = set(names[0]).intersection(*names).difference(*others)
    return [tuple(word for word in words if word not in idle) for words in names]


def _footprint(name: str) -> Footprint | None:
    """None for a file with no georeference. Any fault is for its reader to report."""
    import shapely

    with suppress(UserError), reading(path_of(name)):
        if (file := locate(name)).format in VECTORS:
            layer = vectors.read_layer(file)
            return (shapely.get_coordinates(layer.shapes), layer.crs) if layer.crs else None
        scene = (file.path.is_file() and open_raster(file)) or open_cube(file)[1]
        return (outline(scene), scene.georeference.crs) if scene.georeference else None
    return None


def _box(footprint: Footprint, crs: str | None = None) -> np.ndarray:
    xy = reprojected(*footprint, crs)
    return np.array([xy.min(0) - 1e-8, xy.max(0) + 1e-8])  # so that one point has an area


def _shares(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How much of the smaller of each pair the two share. Of those that share as much, the same area comes first."""
    shared = (np.minimum(box[1], others[:, 1]) - np.maximum(box[0], others[:, 0])).clip(0).prod(1)
    ours, theirs = np.ptp(box, axis=0).prod(), np.ptp(others, axis=1).prod(1)
    return np.nan_to_num(shared / np.minimum(ours, theirs) + 0.1 * (shared > 0.99 * np.maximum(ours, theirs)))
