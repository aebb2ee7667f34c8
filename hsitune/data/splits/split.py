"""Training, validation and test pixels, and the papers' protocols for choosing them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.labels import Labels, class_sizes
from hsitune.errors import UserError

MOST_HELD = 0.75  # of a class in one group; holding out more would leave too little to learn it from
POINT = 3  # pixels, which a point and any that touch it stay under on average
TRAIN, VALIDATION, TEST, FIRST_FOLD = 1, 2, 3, 4


@dataclass(frozen=True, eq=False)
class Split:
    train: Pixels  # validation pixels included
    folds: tuple[tuple[np.ndarray, np.ndarray], ...]  # indices into `train`: those to fit on, those to validate on
    test: Pixels
    within_field: tuple[int, ...] = ()  # classes tested on a field that they were also trained on
    notes: tuple[str, ...] = ()
    nested: bool = False  # `test` is `validation`: each fold tests what the other folds chose
    widest: int | None = None  # the window that a nested split allows, if it sets a limit
    whole_images: bool = False  # each fold is of images that the others have not seen

    @property
    def validation(self) -> Pixels:
        """Every fold's validation pixels, fold after fold."""
        return self.train[np.concatenate([held for _, held in self.folds])]

    @property
    def fold(self) -> np.ndarray:
        """The fold of each pixel of `validation`."""
        return np.repeat(np.arange(len(self.folds)), [len(held) for _, held in self.folds])

    def roles(self) -> list[tuple[Pixels, int]]:
        """Sets of pixels with the part that they play. A later one overrides an earlier."""
        if self.nested:
            return [(self.train[held], FIRST_FOLD + fold) for fold, (_, held) in enumerate(self.folds)]
        return [(self.test, TEST), (self.train, TRAIN), *[(self.validation, VALIDATION)] * (len(self.folds) == 1)]

    def strata(self) -> Iterator[np.ndarray]:
        """Indices into `train` for each class and part played: validated in a fold, only fitted on, or neither."""
        role = np.zeros(len(self.train), int)
        for fit, _ in self.folds[:1]:
            role[fit] = 1
        for number, (_, held) in enumerate(self.folds, 2):
            role[held] = number
        stratum = self.train.labels * (len(self.folds) + 2) + role
        order = np.argsort(stratum, kind="stable")
        yield from np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1)

    def only(self, keep: np.ndarray) -> Self:
        """With just the training pixels that a mask marks."""
        place = np.cumsum(keep) - 1
        folds = [(place[fit[keep[fit]]], place[held[keep[held]]]) for fit, held in self.folds]
        usable = tuple(fold for fold in folds if len(fold[1]) and len(np.unique(self.train.labels[keep][fold[0]])) > 1)
        kept = replace(self, train=self.train[keep], folds=usable)
        return replace(kept, test=kept.validation) if self.nested and usable else kept

    def thinned(self, share: float, seed: int, least: int = 1) -> Self:
        """Keep a share of each class's training pixels. A smaller share keeps a subset of a larger one's.

        Each class keeps `least` pixels to validate on, and as many in each fold to fit on, if it has them.
        """
        if share == 1:
            return self
        luck = np.random.default_rng(seed).random(len(self.train))
        for members in self.strata():  # evenly spaced in each stratum, so that each gives its share
            luck[members] = (luck[members].argsort().argsort() + luck[members[0]]) / len(members)
        keep = np.zeros(len(self.train), bool)
        parts = [np.arange(len(keep)), *(fit for fit, _ in self.folds)]
        parts += [np.concatenate([held for _, held in self.folds])] if self.folds else []
        for number, part in enumerate(parts):
            part = part[np.argsort(luck[part], kind="stable")]
            labels = self.train.labels[part]
            for label in np.unique(labels):
                members = part[labels == label]
                keep[members[: least if number else max(least, round(share * len(members)))]] = True
        return self.only(keep)


def digest(*parts: Pixels | np.ndarray | str) -> str:
    """A short hash of pixel sets, index arrays and text."""
    running = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            running.update(part.encode())
        else:
            array = np.stack([part.rows, part.columns, part.labels]) if isinstance(part, Pixels) else part
            running.update(array.astype("<i8").tobytes())
        running.update(b"|")
    return running.hexdigest()[:16]


def fields(ids: np.ndarray) -> np.ndarray:
    """Number the groups of touching pixels of one class, from 1."""
    from scipy import ndimage

    numbers = np.zeros(ids.shape, np.int32)
    total = 0
    for label in np.unique(ids[ids != 0]):
        mask = ids == label
        box = tuple(slice(used[0], used[-1] + 1) for used in (np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))))
        groups, count = ndimage.label(mask[box], np.ones((3, 3)))
        np.add(groups, total, out=numbers[box], where=mask[box])
        total += count
    return numbers


def field_numbers(labels: Labels, pixels: Pixels) -> np.ndarray:
    """A number, from 1, for the polygon that each pixel came from, or else for its field."""
    if labels.polygons is None:
        return fields(labels.ids)[pixels.rows, pixels.columns]
    loose = fields(np.where(labels.polygons > 0, 0, labels.ids))[pixels.rows, pixels.columns]
    return np.where(loose > 0, loose, labels.polygons[pixels.rows, pixels.columns].astype(np.int32) + loose.max())


def showing(cell: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The indices of the pixels that lie in those cells of the ground."""
    return np.flatnonzero(np.isin(cell, chosen))


def scattered(field: np.ndarray, showings: float = 1) -> bool:
    """Whether pixels in those fields are points, rather than areas."""
    return len(field) < POINT * showings * len(np.unique(field))


def per_class_split(
    ids: np.ndarray, count: int, small_class: int | None, validation: float, folds: int, seed: int
) -> Split:
    """`count` random pixels of each class, or `small_class` of a class that has no more than `count`."""
    counts = {}
    for label, size in class_sizes(ids).items():
        counts[label] = count if size > count or small_class is None else small_class
        if counts[label] >= size:
            raise UserError(
                f"Class {label} has {size} labelled pixels, so taking {counts[label]} for training leaves none to "
                f"test. Set split.small_class (the count for classes of {count} pixels or fewer) below {size}."
            )
    return _random_split(ids, counts, validation, folds, seed)


def fraction_split(ids: np.ndarray, share: float, validation: float, folds: int, seed: int) -> Split:
    """A random share of each class: at least two pixels, while one is left to test."""
    counts = {label: max(1, min(size - 1, max(2, round(share * size)))) for label, size in class_sizes(ids).items()}
    return _random_split(ids, counts, validation, folds, seed)


def mask_split(train_mask: Labels, test_mask: Labels, validation: float, folds: int, seed: int) -> Split:
    train, test = Pixels.on(train_mask), Pixels.on(test_mask)
    if shared := len(np.intersect1d(train.spots, test.spots)):
        where = " of ground, whichever scenes show them" * bool(train_mask.ground)
        raise UserError(
            f"The train and test masks overlap by {shared:,} pixels{where}. Remove those from one of the masks."
        )
    groups = field_numbers(train_mask if train_mask.ground else Labels(train_mask.ids), train)
    untrained = np.setdiff1d(test.labels, train.labels)
    notes = [f"Class {label} is in the test mask only, so no model can get it right." for label in untrained]
    _, first, cell = np.unique(train.spots, return_index=True, return_inverse=True)
    once = cut_folds(train.labels[first], groups[first], validation, folds, np.random.default_rng(seed))
    cut = tuple((showing(cell, fit), showing(cell, held)) for fit, held in once)
    return Split(train, cut, test, notes=tuple(notes))


def cut_folds(
    labels: np.ndarray, groups: np.ndarray | None, validation: float, folds: int, rng: np.random.Generator
) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """Hold out a share, or each of `folds` parts, of every class; whole groups where a class has several."""
    shares = np.array([validation, 1 - validation] if folds == 1 else [1 / folds] * folds)
    part = np.full(len(labels), -1)  # always fitted on: a class's only pixel, or a group that is most of it
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        if len(members) < 2:
            continue
        unit = np.arange(len(members))
        if groups is not None and np.ptp(groups[members]):
            unit = np.unique(groups[members], return_inverse=True)[1]
        sizes = np.bincount(unit)
        part[members] = np.where(sizes > MOST_HELD * len(members), -1, _deal(sizes, shares, rng))[unit]
    cut = [(np.flatnonzero(part != fold), np.flatnonzero(part == fold)) for fold in range(folds)]
    if not (cut := [fold for fold in cut if len(fold[1])]):
        raise UserError("No class has two training pixels, so none can be held out to validate. Raise split.train.")
    return tuple(cut)


def _deal(sizes: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each unit to a part, largest unit first, so that the parts come near their shares and none takes all."""
    order = rng.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    room = (shares * sizes.sum() + rng.random(len(shares)) * 1e-3).tolist()
    part = np.empty(len(sizes), int)
    for unit, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        part[unit] = chosen = room.index(max(room))
        room[chosen] -= size
    if (part == part[0]).all():
        part[order[-1]] = (part[0] + 1) % len(shares)
    return part


def _random_split(ids: np.ndarray, counts: dict[int, int], validation: float, folds: int, seed: int) -> Split:
    rng = np.random.default_rng(seed)
    labelled = Pixels.of(ids)
    chosen = np.zeros(len(labelled), bool)
    for label, count in counts.items():
        chosen[rng.choice(np.flatnonzero(labelled.labels == label), count, replace=False)] = True
    train = labelled[chosen]
    return Split(train, cut_folds(train.labels, None, validation, folds, rng), labelled[~chosen])
