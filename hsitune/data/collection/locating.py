"""Putting sheets on the ground: by their georeference, and without one by what they have in common."""

from collections.abc import Sequence

import numpy as np

from hsitune.data.collection.boxes import connected, shelve, touching
from hsitune.data.collection.matching import Match, equal_labels, equal_spectra
from hsitune.data.grid import DEGREES, crs_key, located, on_map, reprojected, to_pixels
from hsitune.data.ground import Ground, terms
from hsitune.data.scene import Georeference, Scene

APART = 512  # cells between unrelated images: more than any window or gap
NEAR = 5  # degrees, within which one CRS has a place for another's ground
_LATTICE = np.indices((3, 3)).reshape(2, -1).T / 2


def locate_sheets(scenes: Sequence[Scene], sheets: np.ndarray, corners: np.ndarray) -> tuple[Ground, list[str]]:
    """`scenes` has each sheet with its labels. Also returns notes."""
    own = np.array([_LATTICE * scene.size for scene in scenes])  # nine points of each, whose places are sought
    places, frames, notes = own.copy(), np.arange(len(scenes)), []
    known = located(scenes)
    for k, base in zip(known, _bases([scenes[k] for k in known]), strict=True):
        grid, frames[k] = scenes[k].georeference, known[base]
        frame = scenes[frames[k]].georeference
        assert grid and frame
        places[k] = to_pixels(on_map(own[k, :, ::-1], grid), grid.crs, frame)[:, ::-1]
    if len(known) < len(scenes):
        for what, matches in (("spectra", equal_spectra(scenes)), ("labels", equal_labels(scenes))):
            if joined := [match for match in matches if _join(match, own, places, frames, known)]:
                one, other = (scenes[k].name for k in (joined[0].one, joined[0].other))
                more = f", as do {len(joined) - 1:,} more pair(s)" * (len(joined) > 1)
                notes.append(f"{one} and {other} hold the same {what}{more}, so they are split as the same ground.")
    places = _laid_out(own, places, np.unique(frames, return_inverse=True)[1])
    boxes = np.stack([places.min(1), places.max(1)], 1).round()
    links = [(k, later) for later, others in enumerate(touching(boxes)) for k in others]
    curves = np.array([_curve(*pair) for pair in zip(own, places, strict=True)])
    return Ground(sheets, corners, curves, connected(len(scenes), np.reshape(links, (-1, 2)))), notes


def _bases(scenes: Sequence[Scene]) -> list[int]:
    """For each located scene, the one in whose pixels it is placed. One with no CRS is taken to share the first."""
    grids = [scene.georeference for scene in scenes if scene.georeference]
    usual = next((grid.crs for grid in grids if grid.crs), None)
    keys = [crs_key(grid.crs or usual) for grid in grids]
    if len(systems := list(dict.fromkeys(keys))) < 2:
        return [0] * len(grids)
    degrees = [_in_degrees([grid for grid, key in zip(grids, keys, strict=True) if key == each]) for each in systems]
    links = [
        (k, later)
        for later, ours in enumerate(degrees)
        for k, theirs in enumerate(degrees[:later])
        if (np.abs(ours[:, None] - theirs).max(-1) < NEAR).any()
    ]
    group = connected(len(systems), np.reshape(links, (-1, 2))).tolist()
    return [keys.index(systems[group.index(group[systems.index(key)])]) for key in keys]


def _in_degrees(grids: list[Georeference]) -> np.ndarray:
    crs = next(grid.crs for grid in grids if grid.crs)
    return reprojected(np.array([grid.transform[2::3] for grid in grids]), crs, DEGREES)


def _curve(points: np.ndarray, places: np.ndarray) -> np.ndarray:
    scale = np.abs(design := terms(points)).max(0)
    factors = np.linalg.lstsq(design / scale, places)[0]
    return np.where(np.abs(factors) < 1e-5, 0, factors) / scale[:, None]


def _join(match: Match, own: np.ndarray, places: np.ndarray, frames: np.ndarray, known: list[int]) -> bool:
    """Move the frame that has no georeference onto the other. Return whether they were apart."""
    if frames[match.other] in known:
        match = match.reversed()
    if frames[match.other] == frames[match.one] or frames[match.other] in known:
        return False
    there = terms(match.apply(own[match.other])) @ _curve(own[match.one], places[match.one])
    step, moving = np.linalg.lstsq(terms(places[match.other])[:, :3], there)[0], frames == frames[match.other]
    places[moving] = step[0] + places[moving] @ step[1:]
    frames[moving] = frames[match.one]
    return True


def _laid_out(own: np.ndarray, places: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """In cells of each frame's coarsest pixels, with the frames far apart."""
    steps = (places[:, [6, 2]] - places[:, :1]) / own[:, 8, :, None]  # sheets × own axis × ground axis
    cells = np.ones((frames.max() + 1, 2))
    np.maximum.at(cells, frames, np.linalg.norm(steps, axis=1))
    places = places / np.where(cells < 1.05, 1, cells)[frames, None]
    low, high = np.full(cells.shape, np.inf), np.full(cells.shape, -np.inf)
    np.minimum.at(low, frames, np.floor(places.min(1).round(3)))
    np.maximum.at(high, frames, places.max(1))
    return places + (shelve((high - low).round().astype(np.int64) + APART)[0] - low)[frames, None]
