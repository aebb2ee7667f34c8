"""Recognising the same ground in images that do not say where they lie."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from hsitune.data.collection.mosaic import probes
from hsitune.data.fingerprints import FEWEST_BANDS, fingerprints
from hsitune.data.scene import Scene

KEPT = 1_000_000  # pixels in all, roughly, whose spectra are compared
FEWEST = 4  # equal pixels that prove an overlap, if they lie in the same pattern
SAME_EDGES = 0.75  # of the edges between classes
TURNS = [np.diag([down, across])[::swap] for swap in (1, -1) for down in (1, -1) for across in (1, -1)]


@dataclass(frozen=True, eq=False)
class Match:
    """A (row, column) in `other`, turned and shifted, is the same place in `one`."""

    one: int
    other: int
    turn: np.ndarray = field(default_factory=TURNS[0].copy)
    shift: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def apply(self, points: np.ndarray) -> np.ndarray:
        return points @ self.turn + self.shift

    def reversed(self) -> "Match":
        return Match(self.other, self.one, self.turn.T, -self.shift @ self.turn.T)


def equal_spectra(scenes: Sequence[Scene]) -> Iterator[Match]:
    """Copies and crops of one cube, even if flipped, turned or scaled by a factor."""
    every = np.uint64(-(-sum(scene.pixels for scene in scenes) // KEPT))
    found = [_landmarks(scene, every) for scene in scenes]
    marks, points = (np.concatenate(each) for each in zip(*found, strict=True))
    image = np.repeat(np.arange(len(scenes)), [len(own) for own, _ in found])
    _, first, same = np.unique(marks, return_index=True, return_inverse=True)
    later = np.flatnonzero(first[same] != np.arange(len(marks)))
    pairs = image[first[same[later]]] * len(scenes) + image[later]
    order = np.argsort(pairs, kind="stable")
    for theirs in np.split(later[order], np.flatnonzero(np.diff(pairs[order])) + 1):
        ours = first[same[theirs]]
        for turn in TURNS if len(theirs) >= FEWEST else ():
            shifts = points[ours] - points[theirs] @ turn
            shift = np.median(shifts, axis=0)
            if np.count_nonzero((shifts == shift).all(1)) >= max(FEWEST, len(theirs) / 2):
                yield Match(int(image[ours[0]]), int(image[theirs[0]]), turn, shift)
                break


def _landmarks(scene: Scene, every: np.uint64) -> tuple[np.ndarray, np.ndarray]:
    """A number for the shape of each spectrum that occurs once, and its place. The number decides which are kept."""
    marks, points = [], []
    for top, values in probes(scene):
        rows, columns = np.nonzero(np.isfinite(values).any(-1))
        spectra = np.nan_to_num(values[rows, columns])
        if spectra.shape[1] >= FEWEST_BANDS:
            spectra = (spectra / np.abs(spectra).max(1, keepdims=True, initial=1e-30)).astype(np.float16)
        kept = ((numbers := fingerprints(spectra)) >> np.uint64(32)) % every == 0
        marks.append(numbers[kept])
        points.append(np.column_stack([rows[kept] + top, columns[kept]]) + 0.5)
    distinct, first, counts = np.unique(np.concatenate(marks), return_index=True, return_counts=True)
    return distinct[counts == 1], np.concatenate(points)[first[counts == 1]]


def equal_labels(scenes: Sequence[Scene]) -> Iterator[Match]:
    """Dates of one view: images of one size, in which the same classes meet at mostly the same pixels."""
    from scipy.sparse import csr_array, triu

    grids = [scene.labels.ids if scene.labels else np.zeros((1, 1), np.int32) for scene in scenes]
    stencilled = _stencilled(grids)
    edges = [_edges(ids * (k not in stencilled)) for k, ids in enumerate(grids)]
    counts, (distinct, edge) = np.array(list(map(len, edges))), np.unique(np.concatenate(edges), return_inverse=True)
    image = np.repeat(np.arange(len(scenes)), counts)
    held = csr_array((np.ones(len(edge), np.int32), (image, edge)), (len(scenes), len(distinct) + 1))
    shared = triu(held @ held.T, 1, "coo")
    alike = shared.data >= SAME_EDGES * np.maximum(counts[shared.row], counts[shared.col])
    others, first = np.unique(shared.col[alike], return_index=True)
    return map(Match, shared.row[alike][first].tolist(), others.tolist())


def _stencilled(grids: Sequence[np.ndarray]) -> set[int]:
    """Images of one class, labelled in a shape that another class has too. That is a sample's holder, and no field."""
    shapes: dict[tuple[tuple[int, ...], bytes], dict[int, int]] = {}
    for k, ids in enumerate(grids):
        if len(classes := np.unique(ids[ids != 0])) == 1:
            shapes.setdefault((ids.shape, np.packbits(ids != 0).tobytes()), {})[k] = int(classes[0])
    return {k for users in shapes.values() if len(set(users.values())) > 1 for k in users}


def _edges(ids: np.ndarray) -> np.ndarray:
    """A number for each pixel whose label differs from that above it or to its left."""
    above, before = np.vstack([ids[:1], ids[:-1]]), np.hstack([ids[:, :1], ids[:, :-1]])
    at = np.nonzero((ids != above) | (ids != before))
    return fingerprints(np.column_stack(np.broadcast_arrays(*at, ids[at], above[at], before[at], *ids.shape)))
