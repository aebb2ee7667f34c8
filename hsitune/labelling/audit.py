"""Labels that are probably wrong, and classes that cannot be told apart, from out-of-fold probabilities.

Labels are ranked by how unlikely their own class is found, as in confident learning (Northcutt et al., 2021).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.scene import Scene
from hsitune.data.splits.split import field_numbers, scattered
from hsitune.labelling.places import Point, point_at
from hsitune.training.metrics import confusion_matrix

FLOOR = 1e-3  # of a probability, under which differences mean nothing
COMPONENTS = 30
BY_LIKENESS = 4  # the weight of a field's likeness to other classes' fields, against that of its probability
NEIGHBOURS, FALL = 16, 6  # the fields that make up that likeness, and the power of distance by which they fade
ALONE = -0.5  # that figure for a class's only field
CONFUSED = 0.2  # the mean share of two classes that is taken for the other


@dataclass(frozen=True)
class Suspect:
    """A point or a field, at its most doubtful pixel."""

    row: int
    column: int
    label: int
    suggested: int  # the likeliest class, which may be the label
    probability: float  # of the label
    pixels: int


@dataclass(frozen=True)
class Pair:
    classes: tuple[int, int]
    confused: float
    gain: float  # in OA, if they were one class


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Labelled pixels, with what models that never saw them made of them."""

    pixels: Pixels
    classes: np.ndarray  # ids, sorted
    probabilities: np.ndarray  # pixels × classes
    channels: np.ndarray  # pixels × bands and LiDAR

    @property
    def truth(self) -> np.ndarray:
        return self.pixels.indexed(self.classes).labels


@dataclass(frozen=True, eq=False)
class Audit:
    scene: Scene
    names: dict[int, str]
    suspects: list[Suspect]
    pairs: list[Pair]
    notes: list[str]

    @cached_property
    def points(self) -> list[Point]:
        return [point_at(self.scene, each.row, each.column, self._about(each)) for each in self.suspects]

    def _about(self, suspect: Suspect) -> dict[str, object]:
        classes = {"label": suspect.label, "suggested": suspect.suggested}
        names = {f"{key}_name": self.names.get(id_, "") for key, id_ in classes.items() if self.names}
        return classes | names | {"probability": suspect.probability, "pixels": suspect.pixels}


def units(labels: Labels, pixels: Pixels) -> np.ndarray:
    """A number for each pixel's point or field. In a raster of points, two that touch are still two."""
    field = field_numbers(labels, pixels)
    if labels.polygons is None and scattered(field_numbers(labels, Pixels.of(labels.ids))):
        return np.ravel_multi_index((pixels.rows, pixels.columns), labels.ids.shape)
    return field


def suspects(labels: Labels, held: HeldOut) -> list[Suspect]:
    """Every point and field, the most doubtful first."""
    _, unit, sizes = np.unique(units(labels, held.pixels), return_inverse=True, return_counts=True)
    truth, every = held.truth, np.arange(len(sizes))
    # In a raster, a wrong field can join a right one of that class, so the worst part counts as much as the whole.
    around = _around(held.pixels, unit, held.probabilities)
    order = np.lexsort((around[np.arange(len(unit)), truth], unit))
    worst = order[np.searchsorted(unit[order], every)]
    label, whole, part = truth[worst], _means(unit, held.probabilities), around[worst]
    doubt = -np.log((whole[every, label] + FLOOR) * (part[every, label] + FLOOR)) / 2
    if not scattered(unit, held.pixels.showings):
        doubt *= sizes / (sizes + 1)  # a speck beside fields is often a mixture, which any model gets wrong
        doubt += BY_LIKENESS * _misplacement(_means(unit, _components(held.channels)), label)
    likeliest = np.where(whole.argmax(1) == label, part.argmax(1), whole.argmax(1))
    columns = held.pixels.rows[worst], held.pixels.columns[worst], held.classes[label], held.classes[likeliest]
    rows = list(zip(*(column.tolist() for column in (*columns, whole[every, label].round(3), sizes)), strict=True))
    return [Suspect(*rows[place]) for place in np.argsort(-doubt, kind="stable")]


def _means(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(group, column) for column in values.T], 1) / np.bincount(group)[:, None]


def _around(pixels: Pixels, unit: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each pixel's mean with those of its field that it touches."""
    pairs = KDTree(np.c_[pixels.rows, pixels.columns, 2 * unit]).query_pairs(1.5, output_type="ndarray")
    one, other = np.r_[pairs, pairs[:, ::-1], np.c_[: len(unit), : len(unit)]].T
    return _means(one, values[other])


def _components(channels: np.ndarray) -> np.ndarray:
    """Principal components, each divided by the root of its deviation."""
    scaled = (channels - channels.mean(0)) / (channels.std(0, dtype=np.float64) + 1e-30)
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    return scaled @ (axes / variances.clip(1e-9) ** 0.25)[:, -COMPONENTS:]


def _misplacement(means: np.ndarray, label: np.ndarray) -> np.ndarray:
    """The log of how much nearer each field is to those of other classes than to those of its own.

    One large wrong field misleads the models about every right field of its class. It does not mislead this.
    """
    from sklearn.neighbors import NearestNeighbors

    def nearness(among: np.ndarray, asking: np.ndarray | None) -> np.ndarray:
        """With None, of each to the rest."""
        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(among) - (asking is None))).fit(among)
        return np.log(((search.kneighbors(asking)[0] + 1e-9) ** -FALL).sum(1)) / FALL

    found = np.full(len(label), ALONE)
    for own in (label == each for each in np.unique(label)):
        if 1 < own.sum() < len(own):
            found[own] = nearness(means[~own], means[own]) - nearness(means[own], None)
    return found


def confused_pairs(held: HeldOut) -> list[Pair]:
    """The pair whose merging would gain most comes first."""
    counts = confusion_matrix(held.truth, held.probabilities.argmax(1), len(held.classes))
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    confused, gains = (shares + shares.T) / 2, (counts + counts.T) / counts.sum()
    pairs = [
        Pair((int(held.classes[a]), int(held.classes[b])), float(confused[a, b]), float(gains[a, b]))
        for a, b in np.argwhere(np.triu(confused >= CONFUSED, 1))
    ]
    return sorted(pairs, key=lambda pair: -pair.gain)
