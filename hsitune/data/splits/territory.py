"""Dividing labelled pixels between two sides that lie a gap apart, with every class on both where it can be.

Each class is cut into a few hundred pieces. Two pieces clash if they lie within the gap, or belong to a field that
must stay whole, and clashing pieces never go to opposite sides. The sides then claim pieces in rounds of growing
size, so small classes are served first, each time where the claim best raises Σ share · log(pixels to expect), summed
over sides and classes. That sum is highest when few pixels are lost and every class is divided in the given shares.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from hsitune.data.image import Pixels

FIT, HELD, NEITHER = 0, 1, -1
PIECES = 2400  # in all, roughly
PIECES_IN_A_CLASS = (8, 160)
RESERVED = 5  # pixels of each class that go to the fitting side before anything is held out
SPECKS = 0.02  # a class counts as one field if all its other fields hold less than this share
GROWTH = 1.5
HOPE = 0.7  # the share of unclaimed pixels that is expected to survive the gaps
LUCK = 0.15  # added at random to the worth of a first claim, so that contests and seeds differ
HARM = 0.1  # a claim that lowers the sum by more than this waits for the last round


@dataclass(frozen=True, eq=False)
class Pieces:
    of_pixel: np.ndarray
    sizes: np.ndarray
    classes: np.ndarray  # counted from 0, and sorted
    clash: np.ndarray  # pieces × pieces
    whole: np.ndarray  # the piece's field if that must stay whole, else 0
    widest: int


def divide(
    pixels: Pixels,
    fields: np.ndarray,
    share: float,
    gap: int,
    rng: np.random.Generator,
    attempts: int = 1,
    spent: np.ndarray | None = None,
) -> np.ndarray:
    """FIT, HELD or NEITHER for each pixel. `share` is the part to hold out, and `spent` pixels cannot be held.

    `fields` numbers each pixel's field, from 1.
    """
    spent = np.zeros(len(pixels), bool) if spent is None else spent
    pieces = _cut(pixels, fields, spent, gap)
    holdable = np.bincount(pieces.of_pixel, spent) == 0
    side = _best_of(attempts, pieces, holdable, share, rng)[pieces.of_pixel]
    # Pieces are coarser than pixels, so some room is left. The first pass stops halfway, to leave HELD its part.
    for taker, reach in ((FIT, gap + pieces.widest // 2), (HELD, gap), (FIT, gap)):
        rival = side == 1 - taker
        taken = np.isin(pieces.whole, pieces.whole[pieces.of_pixel[rival]]) & (pieces.whole > 0)
        free = (side == NEITHER) & ~taken[pieces.of_pixel] & ~near(pixels, rival, reach)
        side[free & ~spent if taker == HELD else free] = taker
    return side


def near(pixels: Pixels, chosen: np.ndarray, reach: int) -> np.ndarray:
    """Which pixels are within `reach` rows and columns of a chosen one."""
    if pixels.cells is not None:  # the ground around several images is too large for a raster
        tree, found = KDTree(pixels.cells[chosen], balanced_tree=False, compact_nodes=False), chosen.copy()
        found[~chosen] = np.isfinite(tree.query(pixels.cells[~chosen], p=np.inf, distance_upper_bound=reach + 0.5)[0])
        return found
    rows, columns = pixels.rows - pixels.rows.min(), pixels.columns - pixels.columns.min()
    raster = np.zeros((rows.max() + 1, columns.max() + 1), bool)
    raster[rows[chosen], columns[chosen]] = True
    return ndimage.maximum_filter(raster, 2 * reach + 1, mode="constant")[rows, columns]


def _cut(pixels: Pixels, fields: np.ndarray, spent: np.ndarray, gap: int) -> Pieces:
    labels, ground = np.unique(pixels.labels), pixels.places
    budget = int(np.clip(PIECES // len(labels), *PIECES_IN_A_CLASS))
    of_pixel, whole = np.empty(len(pixels), np.int32), np.zeros(len(pixels), np.int32)
    counts: list[int] = []
    widest, groups = 1, 1
    for label in labels:
        members = np.flatnonzero(pixels.labels == label)
        rows, columns = ground[members].T
        _, first, field, sizes = np.unique(fields[members], return_index=True, return_inverse=True, return_counts=True)
        group = np.zeros(len(members), np.int64)
        if sizes.max() <= (1 - SPECKS) * len(members):
            group = np.arange(len(first))
            if len(first) > budget // 2:  # too many to weigh one by one, so neighbouring fields go together
                group, _ = _cells(rows[first], columns[first], np.zeros_like(group), budget // 2)
            group = group[field]
            whole[members] = groups + group
            groups += int(group.max()) + 1
        piece, width = _cells(rows, columns, 2 * group + spent[members], budget)
        of_pixel[members] = sum(counts) + piece
        counts.append(piece.max() + 1)
        widest = max(widest, width if len(members) > budget else 1)

    group_of = np.zeros(sum(counts), np.int32)
    group_of[of_pixel] = whole
    clash = np.ones((len(group_of),) * 2, bool)
    for places in ground.T.astype(np.int32):
        low, high = np.full(len(group_of), places.max()), np.zeros(len(group_of), np.int32)
        np.minimum.at(low, of_pixel, places)
        np.maximum.at(high, of_pixel, places)
        clash &= low[:, None] <= high + gap
    clash = (clash & clash.T) | ((group_of[:, None] == group_of) & (group_of > 0))
    sizes, classes = np.bincount(of_pixel), np.repeat(np.arange(len(labels)), counts)
    return Pieces(of_pixel, sizes, classes, clash, group_of, widest)


def _cells(rows: np.ndarray, columns: np.ndarray, kinds: np.ndarray, budget: int) -> tuple[np.ndarray, int]:
    """Number the points by kind and by cell of the finest grid that gives about `budget` numbers; and its step."""
    rows, columns = rows - rows.min(), columns - columns.min()
    height, breadth = int(rows.max()) + 1, int(columns.max()) + 1

    def keys(step: int, every: int) -> np.ndarray:
        return (kinds[::every] * height + rows[::every] // step) * breadth + columns[::every] // step

    step = max(1, math.isqrt(len(rows) // budget))
    while step < max(height, breadth) and len(np.unique(keys(step, 1 + len(rows) // 20_000))) > budget:
        step = math.ceil(step * 1.2)
    return np.unique(keys(step, 1), return_inverse=True)[1], step


def _best_of(attempts: int, pieces: Pieces, holdable: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """The first few contests start afresh. Each later one replays a part of the best so far."""
    best, highest = np.full(len(holdable), NEITHER, np.int8), (-1, 0.0)
    for attempt in range(attempts):
        freed = np.ones(len(best), bool)
        if attempt > attempts // 8:
            freed = pieces.classes == rng.integers(pieces.classes[-1] + 1)
            if rng.random() < 0.7:
                freed = pieces.clash[rng.choice(np.flatnonzero(freed), rng.integers(1, 4))].any(0)
            if rng.random() < 0.5:
                freed = pieces.clash[freed].any(0)
        contest = _Contest(pieces, np.where(freed, NEITHER, best), holdable, share, rng)
        if (outcome := contest.play()) > highest:
            best, highest = contest.side, outcome
    return best


class _Contest:
    def __init__(
        self, pieces: Pieces, side: np.ndarray, holdable: np.ndarray, share: float, rng: np.random.Generator
    ) -> None:
        self.pieces, self.side, self.rng = pieces, side, rng
        self.shares = np.array([1 - share, share])
        self.totals = np.bincount(pieces.classes, pieces.sizes)
        # Sides × pieces: what may still be claimed. Sides × classes: the pixels that have been.
        self.open = np.stack([(side == NEITHER) & ~pieces.clash[side == rival].any(0) for rival in (HELD, FIT)])
        self.open[HELD] &= holdable
        self.owned = np.stack([np.bincount(pieces.classes, pieces.sizes * (side == own)) for own in (FIT, HELD)])

    def play(self) -> tuple[int, float]:
        """Claim every piece that can be, and return how good the outcome is."""
        smallest_first = np.argsort(self.totals, kind="stable").tolist()
        for label in smallest_first:
            self._reserve(label)
        level = 1.0
        while self.open.any():
            unfinished = np.bincount(self.pieces.classes, self.open.any(0))
            for label in filter(unfinished.__getitem__, smallest_first):
                for side in (HELD, FIT):
                    self._grow(side, label, level * self.shares[side], patient=level < GROWTH * self.totals[label])
            level = max(level * GROWTH, RESERVED)
        return int(np.count_nonzero(self.owned[HELD])), float(self.shares @ np.log(self.owned + 0.1).sum(1))

    def _reserve(self, label: int) -> None:
        """Give the fitting side what it needs of a class, before any of it is held out."""
        pieces, own = self.pieces, self.pieces.classes == label
        fields = np.bincount(pieces.whole[own], pieces.sizes[own])
        if fields.max() > self.totals[label] / 2 and self.rng.random() < self.shares[FIT]:
            self._claim(FIT, label, own & (pieces.whole == fields.argmax()))  # or it might be all that is left to hold
        while self.owned[FIT, label] < min(RESERVED, self.shares[FIT] * self.totals[label]):
            if not self._claim(FIT, label, own):
                break
        if np.count_nonzero(fields) > 2 and len(taken := np.unique(pieces.whole[own & (self.side == FIT)])) == 1:
            self._claim(FIT, label, own & (pieces.whole != taken))  # a second field, for validation to take whole

    def _grow(self, side: int, label: int, target: float, patient: bool) -> None:
        while (owned := self.owned[side, label]) < target:
            if not self._claim(
                side, label, self.pieces.classes == label, owned and target - owned, patient and owned > 0
            ):
                return

    def _claim(self, side: int, label: int, among: np.ndarray, wanted: float = 0, patient: bool = False) -> bool:
        """Take the best open piece, and the next best around it up to `wanted` pixels. Return whether there was one."""
        pieces, candidates = self.pieces, np.flatnonzero(self.open[side] & among)
        if not len(candidates):
            return False
        gains = self._gains(side, candidates)
        if patient and gains.max() < -HARM:
            return False
        luck = self.rng.random(len(gains)) * (1e-6 if self.owned[side, label] else LUCK)
        chosen = candidates[np.argsort(-gains - luck, kind="stable")]
        chosen = chosen[pieces.clash[chosen[0], chosen]]
        chosen = chosen[: np.searchsorted(np.cumsum(pieces.sizes[chosen]), wanted) + 1]
        self.side[chosen] = side
        self.owned[side, label] += pieces.sizes[chosen].sum()
        self.open[side, chosen] = False
        self.open[1 - side] &= ~pieces.clash[chosen].any(0)
        return True

    def _gains(self, side: int, candidates: np.ndarray) -> np.ndarray:
        """How much claiming each candidate would change the sum."""
        pieces, rival = self.pieces, 1 - side
        hopes = HOPE * pieces.sizes * self.open * np.where(self.open[::-1], self.shares[:, None], 1)
        expected = self.owned + 0.1 + [np.bincount(pieces.classes, hope) for hope in hopes]
        clash = pieces.clash[candidates]
        closed = np.flatnonzero(clash.any(0) & self.open[rival])
        if not len(closed):
            return np.zeros(len(candidates))
        labels, starts = np.unique(pieces.classes[closed], return_index=True)
        lost = clash[:, closed] * hopes[rival, closed]
        won = np.add.reduceat(lost * self.open[side, closed], starts, axis=1)  # what was open to both sides
        lost = np.add.reduceat(lost, starts, axis=1)
        harm = np.log1p(-lost / expected[rival, labels]).sum(1)
        return self.shares[rival] * harm + self.shares[side] * np.log1p(won / expected[side, labels]).sum(1)
