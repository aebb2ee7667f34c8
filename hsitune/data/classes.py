"""Class ids and names: giving them, overriding them, and making several files agree on them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hsitune.data.labels import Labels, class_sizes, from_raster, to_raster
from hsitune.errors import UserError

Classes = Mapping[int, str] | Sequence[str]

_NO_CLASS = re.compile(
    r"\W*(back ?ground|bg|un(labell?ed|classified|defined|assigned|known|annotated|used)|no[ -]?(data|label|class)"
    r"|not (labell?ed|classified)|none|null|n/a|void|ignored?|masked( pixels)?|0|hintergrund|(un|nicht )klassifiziert"
    r"|fondo?|fundo|sfondo|(non|sin|no|não) clas\w+|фон|не ?классиф\w+|背景|未分[类類]|배경|미분류)?\W*"
)


def class_ids(*labels: Labels) -> list[int]:
    return sorted({number for part in labels for number in class_sizes(part.ids)})


def spelling(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split()).removesuffix(".")


def number_names(
    texts: Iterable[str], known: Mapping[int, str] | None = None, taken: int = 0
) -> tuple[list[int], dict[int, str]]:
    """An id for each text, and all the names. New names follow the known and `taken`; case and spacing do not count."""
    names = dict(known or {})
    table = {spelling(name): number for number, name in names.items()}
    numbers, last = [], max([taken, *names])
    for text in texts:
        if spelling(text) not in table:
            table[spelling(text)] = last = last + 1
            names[last] = text
        numbers.append(table[spelling(text)])
    return numbers, names


def merge_notes(texts: Iterable[str]) -> tuple[str, ...]:
    """One for each class that is spelt in several ways."""
    ways: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts):
        ways.setdefault(spelling(text), []).append(text)
    return tuple(f"Took {' and '.join(map(repr, each))} for one class." for each in ways.values() if len(each) > 1)


def with_ids(raster: np.ndarray, new: Mapping[int, int]) -> np.ndarray:
    """The raster with some of its class ids replaced."""
    labelled, result = raster != 0, np.zeros_like(raster)
    present, places = np.unique(from_raster(raster[labelled]), return_inverse=True)
    result[labelled] = to_raster(np.array([new.get(number, number) for number in present.tolist()]))[places]
    return result


def _renumbered(labels: Labels, known: Mapping[int, str], taken: int = 0) -> Labels:
    """Labels whose ids were made up, with the known ids of their names instead."""
    numbers, names = number_names(labels.names.values(), known, taken)
    new = dict(zip(labels.names, numbers, strict=True))
    colours = {new[number]: colour for number, colour in labels.colours.items()}
    return replace(labels, ids=with_ids(labels.ids, new), names=names, colours=colours)


def names_by_id(names: Sequence[str], present: Sequence[int]) -> dict[int, str] | None:
    """A name for each id that is present, or else for every id up to the last. None if there are too few."""
    if len(names) == len(present):
        return dict(zip(present, names, strict=True))
    first = 0 if 0 in present or means_no_class(names[0]) else 1
    return dict(enumerate(names, first)) if len(names) + first > max(present, default=0) else None


def means_no_class(name: str) -> bool:
    return bool(_NO_CLASS.fullmatch(spelling(name)))


def with_classes(labels: Labels, classes: Classes | None, present: Sequence[int] | None = None) -> Labels:
    """Apply `data.classes`. Where the file holds names alone, names found in `classes` take their ids from it."""
    if not classes:
        return labels
    given = dict(classes) if isinstance(classes, Mapping) else dict(enumerate(classes, 1))
    if labels.by_name and set(map(spelling, given.values())) & set(map(spelling, labels.names.values())):
        known = {number: name for number, name in given.items() if number > 0 or not (number or means_no_class(name))}
        return replace(_renumbered(labels, known), by_name=False)
    present = present or class_ids(labels)
    if (names := classes if isinstance(classes, Mapping) else names_by_id(classes, present)) is None:
        raise UserError(
            f"data.classes has {len(classes)} names, and the labels have {len(present)} classes, with ids "
            f"{', '.join(map(str, present))}. Give a name for each, or map ids to names: {{{present[0]}: Water}}."
        )
    return replace(labels, names=labels.names | {key: name for key, name in names.items() if key > 0 or key in present})


def reconcile(parts: Sequence[Labels], renamed: bool = False) -> list[Labels]:
    """Make one id mean one class in every part. `renamed`: the user names the classes, so files may disagree."""
    fixed = [part for part in parts if not part.by_name]
    names: dict[int, str] = {}
    for part in fixed:
        for number, name in part.names.items():
            if spelling(names.setdefault(number, name)) != spelling(name) and not renamed:
                raise UserError(
                    f"Class {number} is {names[number]!r} in one label file and {name!r} in another. Use the same "
                    "ids in all, or if these are one class, name it in data.classes."
                )
    if len(fixed) < len(parts) and not names and class_ids(*fixed):
        if not renamed:
            raise UserError(
                "One label file has class names alone and another has ids alone. Match them in data.classes, "
                "as in {1: Water, 2: Forest}."
            )
        return list(parts)
    agreed, taken = [], max(class_ids(*fixed), default=0)
    for part in parts:
        if part.by_name:
            part = _renumbered(part, names, taken)
            names = part.names
        agreed.append(part)
    colours = {number: colour for part in reversed(agreed) for number, colour in part.colours.items()}
    return [replace(part, names=names, colours=colours) for part in agreed]


def check_several(labels: Labels, where: str) -> None:
    if len(present := class_ids(labels)) < 2:
        found = f"only one class (id {present[0]})" if present else "no labelled pixel"
        raise UserError(
            f"There is {found} in {where}, and a classifier needs at least two classes. Label another; or if 0 is a "
            "class, set data.unlabelled (--unlabelled) to []."
        )
