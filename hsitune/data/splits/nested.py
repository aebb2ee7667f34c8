"""The default split: folds over every label, held out about as far from the rest as the map's pixels lie from labels.

Fields stay whole. Those whose middles share a square go to one fold, and the squares grow until the distances match,
as in kNNDM (Linnenbrink et al., Geoscientific Model Development 17, 2024). Scattered points so stay single.
Many separate images are each held out whole, since the next one is what their model will map.
Labels that an earlier split dealt keep their folds, and new ones go with those that they touch or share a square with.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from hsitune.data.collection.boxes import connected
from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.splits.showings import twinned
from hsitune.data.splits.split import MOST_HELD, POINT, Split, field_numbers, scattered, showing
from hsitune.data.splits.territory import SPECKS, near
from hsitune.errors import UserError

FOLDS, FOLDS_OF_FEW, FEW = 5, 10, 600  # with that few labels, `auto` can afford to hold out fewer at a time
MARGIN = 2  # around held-out fields. Their neighbours are of other classes, and would teach a filter just that
GAP = 10  # around the held-out part of a field that is cut, where it has room
NEARER = 2 / 3  # of the map's median distance, which is enough for points: clumping them would starve the folds
UNEVEN = 1.6  # times its share of the pixels, that squares may bring a fold to
SOME = 0.1  # of the labels
SAMPLE, TREE = 5000, 50_000  # pixels from which, and to which, a median distance is taken
ALWAYS = -1  # the fold of a class's only pixel, which is never held out

Parts = tuple[tuple[np.ndarray, np.ndarray], ...]


@dataclass(frozen=True, eq=False)
class Cut:
    """A field in slices across its length, one for each fold."""

    members: np.ndarray
    part: np.ndarray
    distances: np.ndarray  # slices × members: rows or columns to that slice
    gap: int


def auto_folds(labels: Labels) -> int:
    return FOLDS_OF_FEW if np.count_nonzero(labels.ids) <= FEW else FOLDS


def nested_split(labels: Labels, valid: np.ndarray, folds: int, seed: int, kept: np.ndarray | None = None) -> Split:
    """`kept` has each labelled pixel's fold in an earlier split, or -1."""
    pixels = every = Pixels.on(labels)
    kept = np.full(len(every), -1) if kept is None else kept
    folds = max(folds, int(kept.max()) + 1)
    rng, sites = np.random.default_rng(seed), None
    if labels.ground:  # a label that several images show is dealt once
        kinds = np.unique(every.spots, return_inverse=True)[1] << 32 | every.labels
        _, first, cell = np.unique(kinds, return_index=True, return_inverse=True)
        pixels, kept = every[first], _commonest(cell, kept)[first]
    places, field = pixels.places, np.unique(field_numbers(labels, pixels), return_inverse=True)[1]
    classes, label, sizes = np.unique(pixels.labels, return_inverse=True, return_counts=True)
    unit = twinned(field, pixels.spots) if labels.ground else field
    if pixels.sites is not None and (sites := _separate(pixels.sites, label, unit)) is not None:
        folds = min(folds, sites.max() + 1)
    kept = np.where(kept < folds, kept, -1)
    lone = _lone_fields(label, field, folds if sites is None else 1, kept)
    cuts = [_cut(places, members, folds, rng, kept[members]) for members in lone]
    settled = np.where(sizes[label] == 1, ALWAYS, folds)  # `folds` until it is dealt
    for cut in cuts:
        settled[cut.members] = cut.part
    free = settled == folds
    kept = _inherited(places, label, unit, np.where(free | (kept < 0), kept, settled), free)

    def dealt(group: np.ndarray) -> Parts:
        theirs = _commonest(group, kept)
        fold = theirs if sites is not None else np.where(kept < 0, theirs, kept)
        return _parts(_deal(label, group, np.where(free & (fold >= 0), fold, settled), folds, rng), cuts, folds)

    parts, confined = (dealt(unit), []) if sites is None else _by_image(dealt, label, unit, sites)
    if not parts:
        raise UserError("No class has two labelled pixels, so none can be held out to score. Label more pixels.")
    distance, wanted = _held_distance(places, parts, rng), _map_distance(places, valid & (labels.ids == 0), labels, rng)
    side, largest = 3.0, max(UNEVEN * len(pixels) / folds, *(len(held) for _, held in parts))
    points, widest_side = scattered(field), np.ptp(places, axis=0).max() / 2 if sites is None else 0
    while distance < wanted * (NEARER if points else 1) and (side := 1.3 * side) < widest_side:
        coarser = dealt(_groups(places, label, unit, side))
        sound = all(len(held) <= largest and len(np.unique(label[fit])) == len(classes) for fit, held in coarser)
        if sound and (far := _held_distance(places, coarser, rng)) > distance:
            parts, distance = coarser, far
    if labels.ground:
        parts = _off_held_ground(parts, pixels)
    if not points:
        parts = tuple((_clear_of(held, fit, pixels), held) for fit, held in parts)
        distance = _held_distance(places, parts, rng)

    within = {int(pixels.labels[cut.members[0]]): cut.gap for cut in cuts}
    of_map = f", and the map's {wanted:.1f} from a label" if np.isfinite(wanted) else ""
    how = f"Held-out pixels lie a median {distance:.1f} pixels from a training pixel{of_map}."
    if sites is not None:
        how = f"The labels lie in {sites.max() + 1:,} separate images or mosaics, and each is held out whole."
    notes = how, *_class_notes(within, classes[confined].tolist(), classes[sizes == 1].tolist())
    if labels.ground:
        parts = tuple((showing(cell, fit), showing(cell, held)) for fit, held in parts)
    scored, widest = every[np.concatenate([held for _, held in parts])], _widest(cuts, len(pixels))
    return Split(every, parts, scored, tuple(within), notes, True, widest, whole_images=sites is not None)


def _commonest(group: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """For each pixel, the fold that most of its group have; -1 if none has any."""
    counts, known = np.zeros((group.max() + 1, max(1, fold.max() + 1)), np.int32), fold >= 0
    np.add.at(counts, (group[known], fold[known]), 1)
    return np.where(counts.any(1), counts.argmax(1), -1)[group]


def _inherited(
    places: np.ndarray, label: np.ndarray, unit: np.ndarray, kept: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """The fold that each free pixel has from earlier labels, or -1. Fields that have grown together get the larger's.

    A new field goes with an old one of its class that it touches, and a new point with any.
    """
    if not (kept >= 0).any():
        return kept
    fold = np.where(free, _commonest(unit, kept), kept)
    for axes, among in ((np.c_[places, 2 * label], free), (places, free & (np.bincount(unit)[unit] < POINT))):
        old, new, beside = np.flatnonzero(fold >= 0), among & (fold < 0), np.full(len(fold), -1)
        beside[new] = np.r_[fold[old], -1][KDTree(axes[old]).query(axes[new], p=np.inf, distance_upper_bound=1.5)[1]]
        fold = np.where(new, _commonest(unit, beside), fold)
    for own in (label == each for each in range(label.max() + 1)):
        if not np.ptp(fold[own]):  # its fold would have none to learn from
            fold[np.isin(unit, unit[own & (fold >= 0)])] = -1
    return np.where(free, fold, -1)


def _class_notes(gaps: dict[int, int], confined: list[int], alone: list[int]) -> Iterator[str]:
    if gaps:
        span = " to ".join(map(str, sorted({min(gaps.values()), max(gaps.values())})))
        yield (
            f"{named(list(gaps))} all or mostly one field, which was cut with a gap of {span} pixels, so the "
            "score is within-field."
        )
    if uncut := sorted(set(confined) - set(gaps)):
        yield f"{named(uncut)} in too few images for that, and held out field by field."
    if alone:
        yield f"{named(alone)} one pixel: trained on and mapped, but not scored."


def _separate(site: np.ndarray, label: np.ndarray, unit: np.ndarray) -> np.ndarray | None:
    """Each pixel's group of images that share no ground and no field with the rest, if those are many.

    None too if most labels are of classes that only one group has.
    """
    home = np.zeros(unit.max() + 1, int)
    home[unit] = site
    group = connected(site.max() + 1, np.column_stack([site, home[unit]])[site != home[unit]])[site]
    _, group, sizes = np.unique(group, return_inverse=True, return_counts=True)
    homes = np.bincount(np.unique(label * len(sizes) + group) // len(sizes))
    many = len(sizes) >= FOLDS and sizes.max() <= len(group) / 2
    return group if many and (homes[label] > 1).mean() > 0.5 else None


def _by_image(
    dealt: Callable[[np.ndarray], Parts], label: np.ndarray, unit: np.ndarray, sites: np.ndarray
) -> tuple[Parts, list[int]]:
    """Folds of whole images; and the classes that go field by field instead, as some fold would have none to learn."""
    confined: list[int] = []
    while True:
        group = np.where(np.isin(label, confined), sites.max() + 1 + unit, sites)
        parts = dealt(np.unique(group, return_inverse=True)[1])
        learned = np.array([np.bincount(label[fit], minlength=label.max() + 1) for fit, _ in parts]).all(0)
        if not parts or not (lacking := set(np.flatnonzero(~learned).tolist()) - set(confined)):
            return parts, confined
        confined += sorted(lacking)


def _off_held_ground(parts: Parts, pixels: Pixels) -> Parts:
    """Where another image gives a held-out place another class, that pixel sits the fold out."""
    spots = pixels.spots
    clear = tuple((fit[~np.isin(spots[fit], spots[held])], held) for fit, held in parts)
    if any(len(kept) < SOME * len(fit) for (kept, _), (fit, _) in zip(clear, parts, strict=True)):
        raise UserError(
            "The images lie on the same ground by their georeference, and their labels disagree so widely that no part "
            "can be held out. If they show different places, correct or remove their georeference."
        )
    return clear


def _widest(cuts: list[Cut], labelled: int) -> int | None:
    """Where much of the score is within-field, windows keep to the gaps, or position alone would win the search.

    Two across a gap then share only their faint outer parts.
    """
    cuts = sorted(cuts, key=lambda cut: cut.gap)
    shares = np.cumsum([len(cut.members) for cut in cuts]) / labelled
    gap = next((cut.gap for cut, share in zip(cuts, shares, strict=True) if share > SOME), None)
    return None if gap is None else min(GAP + 1, max(1, 2 * gap - 1))


def named(ids: list[int]) -> str:
    return f"Class {ids[0]} is" if len(ids) == 1 else f"Classes {', '.join(map(str, ids))} are each"


def _lone_fields(label: np.ndarray, field: np.ndarray, folds: int, kept: np.ndarray) -> list[np.ndarray]:
    """The fields to cut: all of a class but for specks, or most of it and too large for a fold, or cut before."""
    lone = []
    for own in (np.flatnonzero(label == each) for each in range(label.max() + 1)):
        largest = own[field[own] == np.bincount(field[own]).argmax()]
        share, readily = len(largest) / len(own), len(largest) > len(label) / folds or _was_cut(kept[largest])
        if len(largest) > 1 and share > (MOST_HELD if readily else 1 - SPECKS):
            lone.append(largest)
    return lone


def _was_cut(kept: np.ndarray) -> bool:
    return len(np.unique(kept[kept >= 0])) > 1


def _cut(places: np.ndarray, members: np.ndarray, folds: int, rng: np.random.Generator, kept: np.ndarray) -> Cut:
    """The gap is the widest that leaves every slice a third of the others' pixels to learn from."""
    own = places[members]
    centred = own - own.mean(0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    count = min(folds, len(own))
    part = rng.permutation(folds)[along.round(6).argsort(kind="stable").argsort() * count // len(own)]
    if _was_cut(kept):
        part = kept[kept >= 0][KDTree(own[kept >= 0]).query(own)[1]]
    distances = np.full((folds, len(own)), np.inf, np.float32)
    for each in np.unique(part):
        distances[each] = KDTree(own[part == each]).query(own, p=np.inf, distance_upper_bound=GAP + 2)[0]
    room = min(np.quantile(row[row > 0], 2 / 3, method="lower") for row in distances)
    return Cut(members, part, distances, int(np.minimum(GAP, room - 1)))


def _groups(places: np.ndarray, label: np.ndarray, field: np.ndarray, side: float) -> np.ndarray:
    """Each pixel's group of fields, from 0. A class that lies mostly in one square goes field by field."""
    rows, columns = (np.bincount(field, axis) / np.bincount(field) // side for axis in places.T)
    group = np.unique(rows * (columns.max() + 1) + columns, return_inverse=True)[1][field]
    for own in (label == each for each in range(label.max() + 1)):
        if np.bincount(group[own]).max() > MOST_HELD * own.sum():
            group[own] = group.max() + 1 + field[own]
    return np.unique(group, return_inverse=True)[1]


def _deal(
    label: np.ndarray, group: np.ndarray, settled: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Give each group, the weightiest first, to the fold that has least of its classes."""
    free, weight = settled == folds, 1 / np.bincount(label)[label]
    shares, loads = np.zeros((group.max() + 1, label.max() + 1)), np.zeros((folds + 2, label.max() + 1))
    np.add.at(shares, (group[free], label[free]), weight[free])
    np.add.at(loads, (settled, label), weight)
    loads, sizes = loads[:folds], np.bincount(settled[settled >= 0], minlength=folds)[:folds] / len(label)
    order = rng.permutation(len(shares))
    chosen, counts = np.zeros(len(shares), int), np.bincount(group, free) / len(label)
    for each in order[np.argsort(-shares[order].max(1), kind="stable")].tolist():
        chosen[each] = fold = np.argmin(loads @ shares[each] + 1e-6 * shares[each].max() * sizes)
        loads[fold] += shares[each]
        sizes[fold] += counts[each]
    return np.where(free, chosen[group], settled)


def _parts(fold: np.ndarray, cuts: list[Cut], folds: int) -> Parts:
    parts = []
    for each in range(folds):
        fit = fold != each
        for cut in cuts:
            fit[cut.members] &= cut.distances[each] > cut.gap
        parts.append((np.flatnonzero(fit), np.flatnonzero(fold == each)))
    return tuple(part for part in parts if len(part[1]))


def _clear_of(held: np.ndarray, fit: np.ndarray, pixels: Pixels) -> np.ndarray:
    """`fit` less the margin around `held`, but for any class that would lose most of its pixels to it."""
    close, labels = near(pixels, np.isin(np.arange(len(pixels)), held), MARGIN)[fit], pixels.labels[fit]
    for label in np.unique(labels[close]):
        close[labels == label] &= close[labels == label].mean() <= 0.5
    return fit[~close]


def _some(indices: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return indices if len(indices) <= most else rng.choice(indices, most, replace=False)


def _map_distance(places: np.ndarray, unlabelled: np.ndarray, labels: Labels, rng: np.random.Generator) -> float:
    """From an unlabelled pixel to the nearest label. With none, the map is of other ground, as far off as can be."""
    if not len(flat := _some(np.flatnonzero(unlabelled), SAMPLE, rng)):
        return np.inf
    rows, columns = np.divmod(flat, unlabelled.shape[1])
    cells = labels.ground.at(rows, columns) if labels.ground else np.column_stack([rows, columns])
    return float(np.median(KDTree(_some(places, TREE, rng)).query(cells)[0]))


def _held_distance(places: np.ndarray, parts: Parts, rng: np.random.Generator) -> float:
    found = [
        KDTree(places[_some(fit, TREE, rng)]).query(places[_some(held, 1 + SAMPLE * len(held) // len(places), rng)])
        for fit, held in parts
    ]
    return float(np.median(np.concatenate([distances for distances, _ in found])))
