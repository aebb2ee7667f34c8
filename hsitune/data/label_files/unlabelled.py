"""Which of a file's ids mean no label: by the spec's word, then the file's, and by default 0."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hsitune.data.classes import Classes, means_no_class, names_by_id
from hsitune.data.formats.metadata import Legend
from hsitune.errors import UserError

FILLS = (255, 65_535)
_OPTION = "data.unlabelled (--unlabelled)"
_SMALL = 64  # beside ids under this, 255 is out of place; among grey levels such as 85 and 170 it is not


class UnclearIds(UserError):
    """The file's signs conflict."""


@dataclass(frozen=True)
class Convention:
    """What the spec says about ids."""

    classes: Classes | None = None
    unlabelled: Sequence[int] | None = None
    among: Collection[int] = ()  # the ids in the other files that a list of `classes` names too
    learned: Collection[int] = ()  # the classes of a model that the labels are to score

    def names_zero(self) -> bool:
        return isinstance(self.classes, Mapping) and not means_no_class(self.classes.get(0, ""))


UNDECLARED = Convention()


def unlabelled_ids(
    file: object, values: np.ndarray, legend: Legend, convention: Convention, nodata: float | None = None
) -> tuple[list[int], list[str]]:
    """The ids that mean no label, and notes.

    `values` are a raster's, or each shape's. They are -1 where the file has no-data, and -2 for other negative ids.
    """
    present = np.unique(values[values >= 0]).tolist()
    if convention.unlabelled is not None:
        return list(convention.unlabelled), []
    if paper := _paper(values, present, legend, convention):
        blank, notes = unlabelled_ids(file, np.where(values == paper, -1, values), legend, convention, nodata)
        return [*blank, paper], [f"Took {paper} in {file} for unlabelled, by its colour and place.", *notes]
    ours = _named(values, present, convention)
    stated = {number: name for number, name in legend.names.items() if name}
    names = {**dict.fromkeys(convention.learned, "a class"), **stated, **ours}
    ids = [number for number in present if number]
    blank = [fill for fill in FILLS if fill in ids and _is_fill(fill, ids, names, ours)]
    notes = [f"Took {fill} in {file} for unlabelled, by the classes' names." for fill in blank]
    if blank:
        values, ids = np.where(np.isin(values, blank), -1, values), [number for number in ids if number not in blank]
    if len(ids) > 2 and ids[-1] in FILLS and not names.get(ids[-1]) and _looks_like_fill(values, ids):
        raise UnclearIds(
            f"{file} holds {ids[-1]} in {np.mean(values == ids[-1]):.0%} of its {_parts(values)}, and does not say "
            f"whether that is a class. If it means unlabelled, set {_OPTION} to [{ids[-1]}], which makes any 0 a "
            f"class, or to [0, {ids[-1]}]. If it is a class, set it to [0]."
        )
    if len(ids) > 2 and ids[-1] in FILLS and not names.get(ids[-1]) and ids[-2] < _SMALL:
        notes.append(f"{ids[-1]} is a class in {file}. If it means unlabelled, set {_OPTION} to [0, {ids[-1]}].")
    if 0 not in present or (0 in ours and not means_no_class(ours[0])):
        return blank, notes
    if nodata != 0 and _zero_is_a_class(values, names.get(0, ""), legend.colours.get(0)):
        return blank, [*notes, f"0 is a class in {file}. If it means unlabelled, set {_OPTION} to {[0, *blank]}."]
    if nodata != 0 and not names.get(0):
        if around(values, -2) > 0.5 and around(values, 0) < 0.1:
            raise UnclearIds(
                f"{file} holds negative ids around its classes, and 0 in patches like a class. Set {_OPTION} to [-1] "
                "if 0 is a class, or to [0] if it is not."
            )
        if around(values, 0) < 0.5:
            count = f"{np.count_nonzero(values == 0):,} {_parts(values)}"
            notes.append(f"0 means unlabelled in {file} ({count}). If it is a class, set {_OPTION} to [].")
    return [0, *blank], notes


def _paper(values: np.ndarray, present: list[int], legend: Legend, convention: Convention) -> int | None:
    """A paint program numbers its palette in any order, so the black or white background need not be 0."""
    classes = convention.classes or {}
    named = classes if isinstance(classes, Mapping) else present * (len(classes) >= len(present))
    if legend.names or 0 not in present or len(present) < 3 or around(values, 0) > 0.5:
        return None
    plain = (number for number in present[1:] if legend.colours.get(number) in ((0, 0, 0), (255, 255, 255)))
    return next((n for n in plain if n not in (*FILLS, *named, *convention.learned) and around(values, n) > 0.5), None)


def _named(values: np.ndarray, present: list[int], convention: Convention) -> Mapping[int, str]:
    """`data.classes` by id. A list passes over a fill value, or over a 0 that lies all around one."""
    classes, ids = convention.classes or {}, sorted({*present, *convention.among})
    if isinstance(classes, Mapping):
        return classes
    plain = [number for number in ids if number not in FILLS]
    passed = len(classes) < len(ids) and len(classes) in (len(plain), len(set(plain) - {0}), max(plain, default=0))
    if passed and (means_no_class(classes[0]) or len(classes) != len(ids) - 1 or around(values, 0) <= 0.5):
        ids = plain
    if 0 in ids and len(classes) == len(ids) != ids[-1]:
        return dict(zip(ids, classes, strict=True))
    return names_by_id(classes, [number for number in ids if number]) or {}


def _is_fill(fill: int, ids: list[int], names: Mapping[int, str], ours: Mapping[int, str]) -> bool:
    """It is called so, or it alone goes without a name."""
    if names.get(fill):
        return means_no_class(names[fill])
    others = [number for number in ids if number not in FILLS]
    return len(others) + (0 in ours) > 1 and all(names.get(number) for number in others)


def _looks_like_fill(values: np.ndarray, ids: list[int]) -> bool:
    commoner = bool(np.count_nonzero(values == ids[-1]) > np.count_nonzero(values <= 0))
    return around(values, ids[-1]) > 0.9 or (ids[-2] < _SMALL and commoner)


def _zero_is_a_class(values: np.ndarray, name: str, colour: tuple[int, int, int] | None) -> bool:
    """The file names it; or has a no-data value in use, and 0 does not lie around the classes like a background."""
    background = around(values, 0) > 2 / 3
    if not means_no_class(name):
        return not (background and colour == (0, 0, 0))  # "unclassified", in a language that is not listed
    return not name and values.ndim == 2 and bool((values == -1).any()) and not background


def around(values: np.ndarray, value: int) -> float:
    """The share of the other classes' edges that lie against `value`. Shapes have none."""
    against = edges = 0
    for one, other in [(values[1:], values[:-1]), (values[:, 1:], values[:, :-1])] if values.ndim == 2 else ():
        changed = one != other
        one, other = one[changed], other[changed]
        outside = np.concatenate([other[(one > 0) & (one != value)], one[(other > 0) & (other != value)]])
        against, edges = against + int(np.sum(outside == value)), edges + len(outside)
    return against / max(edges, 1)


def _parts(values: np.ndarray) -> str:
    return "pixels" if values.ndim == 2 else "shapes"
